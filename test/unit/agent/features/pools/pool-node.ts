import { ModuleState } from '../../../../../agent/core/modules/module-state';
import { POOLS } from '../../../../../agent/features/pools';
import { desiredPool } from '../../../../../agent/features/pools/desired';
import { Pools } from '../../../../../agent/features/pools/reconciler';
import { poolHandlers } from '../../../../../agent/features/pools/submit';
import { reservationNameOf } from '../../../../../lib/model/features/pools/spec';
import { sum } from '../../../../../lib/model/quantities';
import { GIB, SimulatedNode } from '../../simulated-node';
import { SimulatedStorage } from './simulated-storage';

export const SOURCE = 's3://data/set/';
export const STANDING = { genome: { size: 10 * GIB, source: { s3: SOURCE, version: 'v1' } } };
const SPEC = { standing: STANDING };

const backgroundWork = () => new Promise((resolve) => setImmediate(resolve));

/** A simulated node with the real planner and reconciler of pools, and one standing pool. */
export class PoolNode {
  readonly storage = new SimulatedStorage();
  readonly node = new SimulatedNode({
    spec: { pools: SPEC, reservations: [{ name: 'pool:genome', memory: STANDING.genome.size, cpu: 0 }] },
    // They start once the standing pool is loaded, in the simulated storage.
    modules: [],
  });
  pools: Pools;
  ports;

  /** @param afterEffect called between any two effects on the storage */
  static async boot(afterEffect = (_: PoolNode) => {}): Promise<PoolNode> {
    const node = new PoolNode(afterEffect);
    await node.loadStanding();
    node.attach();
    return node;
  }

  private constructor(private readonly afterEffect: (node: PoolNode) => void) {}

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
    this.attach();
  }

  async reboot(): Promise<void> {
    const { ecs } = this.node;
    ecs.settle();
    for (const task of ecs.tasksOn(this.node.arn))
      if (task.lastStatus === 'RUNNING') ecs.containerExited(task.arn, 137);
    this.storage.powerOff();
    this.node.bootId += '+';
    await this.loadStanding();
    this.restart();
  }

  /** MiB that the scheduler really leaves to a pool. */
  covered(name: string): number {
    const running = this.node.placeholders(reservationNameOf(name)).filter((task) => task.lastStatus === 'RUNNING');
    return (STANDING[name]?.size ?? 0) + sum(running.map(({ needs }) => needs.memory));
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

  private attach(): void {
    const { agent } = this.node;
    const storage = this.storage.port(() => {
      if (agent !== this.node.agent || this.node.crashAfter-- <= 0) throw new Error('the agent has crashed');
      this.afterEffect(this);
    });
    const start = (ports) => {
      this.ports = ports;
      this.pools = new Pools(ports, SPEC, storage);
      return { part: this.pools, handlers: poolHandlers(ports, this.pools) };
    };
    this.node.start([{ ...POOLS, start }]);
  }

  private async loadStanding(): Promise<void> {
    const boot = this.storage.port(() => {});
    const state = new ModuleState(POOLS.name, JSON.parse(this.node.disk));
    const version = boot.begin('genome', desiredPool(state, SPEC, 'genome').current);
    const loading = boot.load(version, {});
    this.storage.loads.pop()();
    await loading;
    boot.publish(version);
  }
}
