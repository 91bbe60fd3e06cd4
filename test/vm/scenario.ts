import * as assert from 'node:assert/strict';
import { taskGroupOf } from '../../lib/model/placeholders';
import { eventually } from '../host/bed';
import type { Guest } from '../host/boot/guest';
import type { Sandbox, Task } from '../sandbox';

/**
 * Each file in `scenarios/` exports one as its default. They run one after another on the same guest,
 * so each gives back what it took.
 */
export type Scenario = (bed: VmNode) => Promise<void>;

/** Emulation is slow: Node takes seconds to start. */
const PATIENCE_MS = 180_000;

/** A registered guest, and what scenarios commonly do with it. */
export class VmNode {
  constructor(
    readonly guest: Guest,
    readonly sandbox: Sandbox,
  ) {}

  /** Prints something that was observed. */
  note(text: string): void {
    console.log(`    ${text}`);
  }

  eventually<T>(check: () => T | Promise<T>): Promise<T> {
    return eventually(check, PATIENCE_MS);
  }

  async mibIn(file: string): Promise<number> {
    const bytes = await this.guest.sh(`cat ${file}`);
    return bytes === 'max' ? Number.POSITIVE_INFINITY : Number(bytes) / 2 ** 20;
  }

  /** Returns the reservation's placeholders, once it is held. */
  async reserve(name: string, options: string): Promise<Task[]> {
    const reply = await this.guest.agent(`reserve ${name} ${options}`);
    assert.equal(reply.outcome, 'done', reply.message);
    return this.placeholders(name);
  }

  async release(name: string): Promise<void> {
    await this.guest.agent(`release ${name}`);
    await this.eventually(() => assert.equal(this.placeholders(name).length, 0));
  }

  async importBusybox(): Promise<void> {
    await this.guest.sh(`docker image inspect busybox || {
      mkdir -p /tmp/busybox/bin && cp /bin/busybox /tmp/busybox/bin && chroot /tmp/busybox /bin/busybox --install /bin &&
      tar -C /tmp/busybox -c . | docker import - busybox; }`);
  }

  /** Starts a task that runs `script` in busybox, with a soft limit of 32 MiB and no hard one. */
  async startTask(script: string, settings = {}): Promise<Task> {
    await this.importBusybox();
    const { ecs, cluster } = this.sandbox;
    const container = { name: 'job', image: 'busybox', memoryReservation: 32, command: ['/bin/sh', '-c', script] };
    ecs.registerTaskDefinition({ family: 'job', containerDefinitions: [{ ...container, ...settings }] });
    const containerInstances = [this.guest.node.containerInstanceArn];
    const { tasks, failures } = ecs.startTask({ cluster, taskDefinition: 'job', containerInstances });
    assert.deepEqual(failures, []);
    return ecs.task(tasks[0].taskArn);
  }

  private placeholders(name: string): Task[] {
    return this.guest.node.tasks().filter(({ group }) => group === taskGroupOf(name));
  }
}
