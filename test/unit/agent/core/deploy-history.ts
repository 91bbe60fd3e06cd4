import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import * as fc from 'fast-check';
import { RESOURCES, sum, totalOf } from '../../../../lib/model/quantities';
import { GIB } from '../simulated-node';
import { DeployedNode } from './deployed-node';
import { History, STEPS, step } from './history';

/* The same histories, on a node whose stack changes its standing reservations and is rolled back. */

const reservation = (name: string, gib: number[]) =>
  fc.record({
    name: fc.constant(name),
    memory: fc.constantFrom(...gib).map((each) => each * GIB),
    cpu: fc.constantFrom(0, 0, 512),
  });
const reservations = fc
  .tuple(reservation('os', [2, 8]), reservation('weights', [20, 62, 70, 78]), reservation('index', [6, 12]))
  .chain((all) => fc.shuffledSubarray(all));

export const deployHistories = fc.record({
  launched: reservations,
  steps: fc.array(
    fc.oneof(
      ...STEPS,
      step(5, 'deploy', { reservations, reachesNode: fc.nat(5).map((n) => n > 0) }),
      step(4, 'updateServices'),
      step(3, 'rollBack'),
      step(1, 'reboot'),
    ),
    { minLength: 10, maxLength: 50, size: 'max' },
  ),
});

export class DeployHistory extends History {
  declare readonly node: DeployedNode;
  /** The stack's versions, the present one last. */
  private readonly stacks;
  /** The least of what was held when all was last calm, and of everything that a spec has asked for since. */
  private standingFloor = { memory: 0, cpu: 0 };
  private hadDaemon = false;

  constructor(launched) {
    super({}, new DeployedNode({ memory: 200 * GIB, spec: { reservations: launched } }));
    this.stacks = [launched];
  }

  override async play(steps): Promise<void> {
    await this.node.run(3000);
    await super.play([...steps, { kind: 'updateServices' }]);
    const { node } = this;
    const [wanted, room] = [totalOf(node.spec.reservations), node.standingRoom];
    const sizes = node.standingSlices.filter(({ needs }) => needs.cpu === 0).map(({ needs }) => needs.memory);
    const excess = room.memory - wanted.memory;
    // A node that the last deploy missed may be waiting for it to take the DAEMON service's placeholder away.
    if (!isDeepStrictEqual(this.stacks.at(-1), node.spec.reservations)) return;
    assert(!sizes.some((size) => size <= excess - 1024), `promise 3: ${sizes.join('+')} is held, ${excess} too much`);
  }

  deploy({ reservations, reachesNode = true }) {
    this.stacks.push(reservations);
    if (!reachesNode) return;
    this.node.apply({ reservations });
    this.lowerFloor(totalOf(reservations));
  }

  updateServices() {
    this.node.updateDaemonService(this.stacks.at(-1));
  }

  rollBack() {
    if (this.stacks.length > 1) this.deploy({ reservations: this.stacks.at(-2) });
  }

  reboot() {
    this.node.ecs.settle();
    this.jobs = this.jobs.filter((arn) => this.node.ecs.task(arn).lastStatus !== 'RUNNING');
    this.node.reboot();
    this.forgetFloors();
    this.lowerFloor(this.node.standingRoom);
  }

  override killPlaceholder(choice) {
    super.killPlaceholder(choice);
    this.lowerFloor(this.node.standingRoom);
  }

  override async calm() {
    await super.calm();
    const { node } = this;
    const isShort = this.standing.some(({ state }) => state !== 'held');
    const { lacks } = node.agent.convergence;
    assert(!isShort || lacks.length > 0, 'promise 9: it lacks room, and does not say so');
    assert(!lacks.some(({ kind }) => kind === 'working'), `promise 9: it never settled: ${JSON.stringify(lacks)}`);
    if (isShort && !JSON.stringify(lacks).includes('no end')) {
      assert(node.remaining.memory < 2 * GIB, `promise 9: it waits beside ${node.remaining.memory} MiB of room`);
    }
    this.standingFloor = totalOf(this.standing.map(({ held }) => ({ memory: held.memoryMiB, cpu: held.cpuUnits })));
  }

  protected override get standingMemory(): number {
    return sum(this.standing.map(({ held }) => held.memoryMiB));
  }

  protected override checkNoDip(): void {
    super.checkNoDip();
    const { node } = this;
    // The room that ECS frees is the one thing that a node cannot keep from a queue.
    const hasDaemon = node.daemonTasks.length > 0;
    if (this.hadDaemon && !hasDaemon) this.lowerFloor(node.standingRoom);
    this.hadDaemon = hasDaemon;
    for (const resource of RESOURCES) {
      const [held, floor] = [node.standingRoom[resource], this.standingFloor[resource]];
      assert(held >= floor, `promise 2: standing ${resource} dipped to ${held}, below ${floor}`);
    }
  }

  protected override checkNoOvercommit(): void {
    super.checkNoOvercommit();
    const { node } = this;
    // The node hears a moment late when a deploy stops the DAEMON service's placeholder, but not when it sheds it itself.
    const unheard = node.ecs
      .tasksOn(node.arn)
      .filter(
        (task) => task.family === 'standing' && task.desiredStatus === 'STOPPED' && task.lastStatus === 'RUNNING',
      );
    const isShed = node.instance.attributes['hpc.standing'] === 'taken-over';
    const really = node.standingRoom.memory + (isShed ? 0 : sum(unheard.map(({ needs }) => needs.memory)));
    assert(this.standingMemory <= really, `promise 2: overcommit: ${this.standingMemory} counted, ${really} held`);
  }

  private get standing() {
    return this.node.agent.status().reservations.filter(({ kind }) => kind === 'standing');
  }

  private lowerFloor({ memory, cpu }): void {
    this.standingFloor = {
      memory: Math.min(memory, this.standingFloor.memory),
      cpu: Math.min(cpu, this.standingFloor.cpu),
    };
  }
}
