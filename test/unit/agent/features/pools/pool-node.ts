import { ModuleState } from '../../../../../agent/core/modules/module-state';
import { POOLS } from '../../../../../agent/features/pools';
import { loadAtBoot } from '../../../../../agent/features/pools/boot';
import { NO_POOLS, poolsSpecOf } from '../../../../../agent/features/pools/follow';
import { Pools } from '../../../../../agent/features/pools/reconciler';
import { poolHandlers } from '../../../../../agent/features/pools/submit';
import { type PoolDefinition, reservationNameOf } from '../../../../../lib/model/features/pools/spec';
import { placeholderKind } from '../../../../../lib/model/placeholders';
import { sum } from '../../../../../lib/model/quantities';
import { standingHolders } from '../../../../../lib/model/spec';
import { GIB, SimulatedNode } from '../../simulated-node';
import { SimulatedStorage } from './simulated-storage';

export const SOURCE = 's3://data/set/';
export const STANDING = { genome: { size: 10 * GIB, source: { s3: SOURCE, version: 'v1' } } };

type Standing = Record<string, PoolDefinition>;

/** The pools' share of a spec, as the constructs write it. */
export function specOf(standing: Standing) {
  const pools = Object.entries(standing);
  const reservations = pools
    .filter(([, { instanceStore }]) => !instanceStore)
    .map(([name, { size }]) => ({ name: reservationNameOf(name), memory: size, cpu: 0 }));
  return { pools: pools.length > 0 ? { standing } : undefined, reservations };
}

const backgroundWork = () => new Promise((resolve) => setImmediate(resolve));

/** A simulated node of 100 GiB with the real planner and reconciler of pools. */
export class PoolNode {
  readonly storage = new SimulatedStorage();
  readonly node: SimulatedNode;
  pools: Pools;
  ports;
  /** Of the daemon, so that what an earlier one left running has no effect. */
  private life?: object;

  /**
   * @param afterEffect called between any two effects on the storage
   * @param booted as for `SimulatedNode`
   */
  static async boot(afterEffect = (_: PoolNode) => {}, standing: Standing = STANDING, booted = {}, spec = {}) {
    const bed = new PoolNode(afterEffect, standing, booted, spec);
    await bed.load();
    bed.restart();
    return bed;
  }

  private constructor(
    private readonly afterEffect: (node: PoolNode) => void,
    standing: Standing,
    booted: object,
    spec: object,
  ) {
    // The first daemon comes before the boot has loaded anything, and so runs without pools.
    const start = (ports) => this.node && this.start(ports);
    this.node = new SimulatedNode({ spec: { ...spec, ...specOf(standing) }, booted, modules: [{ ...POOLS, start }] });
  }

  /** Gives the node the spec of a stack with these pools. */
  deploy(standing: Standing): void {
    this.node.time += 10;
    this.node.crashAfter = Number.POSITIVE_INFINITY;
    this.node.apply(specOf(standing));
  }

  /** Sends a request as the client does: again, if the agent died on it. */
  async submit(action: string, name: string, fields = {}) {
    this.node.time += 10;
    const request = { verb: 'pool', action, name, issuedAt: this.node.time, ...fields } as never;
    const submission = await this.node.send(request);
    return this.revive() ? this.node.send(request) : submission;
  }

  /** Sends a request, lets all come to rest, and returns the reply. */
  async ask(action: string, name: string, fields = {}, hosts = {}) {
    const submission = await this.submit(action, name, fields);
    await this.settle(hosts);
    return submission.reply();
  }

  async pass(afterMs: number): Promise<void> {
    this.node.time += afterMs;
    await this.node.agent.pass();
    await backgroundWork();
    this.revive();
  }

  async endLoads(failure?: string): Promise<void> {
    for (const end of this.storage.loads.splice(0)) end(failure);
    await backgroundWork();
    this.revive();
  }

  /** With prompt hosts, until a few passes in a row have changed nothing. */
  async settle({ failure = undefined, loads = true } = {}): Promise<void> {
    const snapshot = () => JSON.stringify([this.node.calls.length, this.node.disk, [...this.storage.entries.values()]]);
    for (let passes = 0, quiet = 0; quiet < 5; passes++) {
      if (passes > 200) throw new Error('the node never came to rest');
      const before = snapshot();
      this.node.ecs.settle();
      if (loads) await this.endLoads(failure);
      await this.pass(quiet === 0 ? 10 : 20_000);
      quiet = snapshot() === before ? quiet + 1 : 0;
    }
  }

  restart(): void {
    this.node.crashAfter = Number.POSITIVE_INFINITY;
    this.node.restart();
  }

  /** @param failureOf why the boot's load of a definition fails, if it does */
  async reboot(failureOf?: (definition: PoolDefinition) => string | undefined): Promise<void> {
    const { ecs } = this.node;
    ecs.settle();
    for (const task of ecs.tasksOn(this.node.arn))
      if (task.lastStatus === 'RUNNING') ecs.containerExited(task.arn, 137);
    this.life = undefined;
    this.storage.powerOff();
    this.node.bootId += '+';
    await this.load(failureOf);
    this.restart();
  }

  /** MiB that the scheduler really leaves to all pools. */
  get covered(): number {
    const { ecs, arn, launched } = this.node;
    const isPlaceholder = ({ family }) => placeholderKind(launched.placeholder, family) !== undefined;
    const held = ecs.tasksOn(arn).filter((task) => task.desiredStatus === 'RUNNING' && task.lastStatus === 'RUNNING');
    return (
      standingHolders(launched.reservations).setting + sum(held.filter(isPlaceholder).map(({ needs }) => needs.memory))
    );
  }

  /** Those of the pools alone. */
  get lacks() {
    return this.node.agent.convergence.lacks.filter(({ code }) => code.startsWith('pool-'));
  }

  status(name: string) {
    return this.pools.status.pools.find((pool) => pool.name === name);
  }

  /** The node's steps and the storage's count down together, so a crash can come between any two. */
  private revive(): boolean {
    const hasCrashed = this.node.crashAfter < 0;
    if (hasCrashed) this.restart();
    return hasCrashed;
  }

  private start(ports) {
    const life = {};
    this.life = life;
    const storage = this.storage.port(() => {
      if (life !== this.life || this.node.crashAfter-- <= 0) throw new Error('the agent has crashed');
      this.afterEffect(this);
    });
    const spec = poolsSpecOf(ports.spec, ports.launched, ports.state.read());
    this.ports = ports;
    this.pools = spec && new Pools(ports, spec, storage);
    return { part: this.pools, handlers: poolHandlers(ports, this.pools) };
  }

  private async load(failureOf = (_: PoolDefinition): string | undefined => undefined): Promise<void> {
    const { spec, launched, heldAtBoot, disk, time } = this.node;
    const storage = this.storage.port(() => {});
    const load: typeof storage.load = (version, options) => {
      const loading = storage.load(version, options);
      this.storage.loads.pop()(failureOf(version.definition));
      return loading;
    };
    const facts = {
      spec: spec.pools ?? NO_POOLS,
      launched: launched.pools ?? NO_POOLS,
      heldAtBoot,
      now: time,
      deadline: new AbortController().signal,
    };
    await loadAtBoot({ ...storage, load }, new ModuleState(POOLS.name, JSON.parse(disk)), facts, () => {});
  }
}
