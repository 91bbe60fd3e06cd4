import { bootPersisted } from '../../../../../agent/core/persisted/boot';
import { EMPTY_STATE } from '../../../../../agent/core/state/state';
import { Store } from '../../../../../agent/core/state/store';
import { MODULES } from '../../../../../agent/modules';
import { planPersist, readPersisted } from '../../../../../lib/model/persisted';
import { storeChange } from '../../../../../lib/model/persisted-folder';
import type { Amounts } from '../../../../../lib/model/quantities';
import { standingHolders } from '../../../../../lib/model/spec';
import { ApiError } from '../../../../sandbox/api';
import { GIB, SimulatedNode } from '../../simulated-node';
import { specWith } from '../../spec';

/** One capacity's folder in Parameter Store, for any number of simulated nodes and operators. */
export class SimulatedFolder {
  readonly path = '/ecs-hpc/hpc/persisted/gpu/stack';
  readonly parameters = new Map<string, { key: string; value: string; writtenAt: number }>();
  readonly calls: string[] = [];
  readonly bootLog: string[] = [];
  /** Parameter Store's clock, and the operators'. */
  time = Date.parse('2027-01-01T00:00:00Z');
  /** The name of the error that a call fails with. */
  fault: (call: 'list' | 'create' | 'remove') => string | undefined = () => undefined;

  /** @param wait lets that much of the caller's time pass */
  port(wait = (_ms: number) => {}) {
    const call = async (name) => {
      this.calls.push(name);
      const fault = this.fault(name);
      if (fault) throw new ApiError(fault, 'simulated');
    };
    return {
      path: this.path,
      pause: async (ms: number) => wait(ms),
      list: () => call('list').then(() => [...this.parameters.values()]),
      create: (key: string, value: string) =>
        call('create').then(() => {
          if (!this.parameters.has(key)) this.parameters.set(key, { key, value, writtenAt: this.time });
        }),
      remove: (keys: readonly string[]) =>
        call('remove').then(() => {
          for (const key of keys) this.parameters.delete(key);
        }),
    };
  }

  get persisted() {
    return readPersisted([...this.parameters.values()]);
  }

  /** An operator's read. Storing the plan is a step of its own, so that others can come between. */
  plan(request, standing: string[] = []) {
    this.time += 10;
    return planPersist(this.persisted, { issuedAt: this.time, ...request }, { standing, now: this.time });
  }

  /** Stores a change as the CLI does, and returns the request that it would then send. */
  async persist(request, standing?: string[]) {
    const plan = this.plan(request, standing);
    if (plan.parameter) await storeChange(this.port(), plan.parameter);
    return { ...plan.request, persist: true };
  }

  /** A node of the capacity, after the real first boot. It takes the options of `SimulatedNode`. */
  async launch({ memory = 100 * GIB, cpu = 16 * 1024, spec = {}, ...options } = {}): Promise<SimulatedNode> {
    const persisted = this.port((ms) => (node.time += ms));
    const booted = { ...(await this.boot(spec, { memory, cpu })), persisted };
    const node = new SimulatedNode({ ...options, memory, cpu, spec: { ...spec, persistedPath: this.path }, booted });
    return node;
  }

  /** What the real first boot leaves on a machine, and when it ends. */
  async boot(spec: object, hostSize: Amounts) {
    const launched = specWith({ ...spec, persistedPath: this.path });
    const store = new Store(EMPTY_STATE, () => {});
    let time = this.time;
    const heldAtBoot = await bootPersisted(
      {
        spec: launched,
        launched,
        store,
        persisted: this.port((ms) => (time += ms)),
        hostSize,
        setting: standingHolders(launched.reservations).setting,
        isFirst: true,
        now: () => time,
        wallClock: () => time,
        random: () => 0.5,
        log: (line) => this.bootLog.push(line),
      },
      MODULES,
    );
    return { time, heldAtBoot, disk: JSON.stringify(store.state) };
  }
}
