import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { reservationOfGroup } from '../../../../lib/model/placeholders';
import { RESOURCES, sum } from '../../../../lib/model/quantities';
import { GIB, MINUTE, SimulatedNode } from '../simulated-node';

/* Random histories of one node, judged by the scheduler's truth and by a model of what was asked for. */

const NAMES = ['cache', 'scratch'];
const NOTHING = { memory: 0, cpu: 0 };

const name = fc.constantFrom(...NAMES);
const memory = fc.oneof(
  fc.integer({ min: 1, max: 60 }).map((gib) => gib * GIB),
  fc.integer({ min: 6, max: 60 * GIB }),
);
/** How long ago the request was issued. Those that overtake each other arrive out of order. */
const lateMs = fc.oneof({ weight: 3, arbitrary: fc.constant(0) }, { weight: 1, arbitrary: fc.nat(5000) });
export const step = (weight: number, kind: string, fields = {}) => ({
  weight,
  arbitrary: fc.record({ kind: fc.constant(kind), ...fields }),
});

export const STEPS = [
  step(6, 'reserve', {
    name,
    memory,
    cpu: fc.constantFrom(0, 0, 512, 2048, 5000),
    lateMs,
    now: fc.nat(5).map((n) => n === 0),
  }),
  step(2, 'release', { name, lateMs }),
  step(10, 'pass', { afterMs: fc.constantFrom(10, 1000, 1000, 20_000, 3 * MINUTE) }),
  step(5, 'hostMoves', { picks: fc.array(fc.nat(), { maxLength: 30, size: 'max' }) }),
  step(3, 'queueJob', { memory: fc.integer({ min: 1, max: 30 }).map((gib) => gib * GIB) }),
  step(2, 'stopJob', { pick: fc.nat() }),
  step(3, 'faults', {
    faults: fc.array(fc.constantFrom(undefined, 'throttle', 'lost-reply', 'not-found'), { maxLength: 8 }),
  }),
  step(1, 'staleReads', { ms: fc.constantFrom(0, 5000, 5 * MINUTE) }),
  step(1, 'diskFull', { full: fc.boolean() }),
  step(4, 'crash', { after: fc.nat(10) }),
  step(1, 'killPlaceholder', { pick: fc.nat() }),
  step(3, 'calm'),
];

export const histories = fc.array(fc.oneof(...STEPS), { minLength: 10, maxLength: 60, size: 'max' });

const sizesOf = (tasks, resource) =>
  tasks.filter(({ needs }) => needs.cpu > 0 === (resource === 'cpu')).map(({ needs }) => needs[resource]);

export class History {
  readonly node: SimulatedNode;
  /** The newest accepted request for each name. */
  private readonly wanted = new Map(NAMES.map((each) => [each, { ...NOTHING, issuedAt: 0 }]));
  /** The least of what was held when all was last calm, and of everything asked for since. */
  private readonly floor = new Map(NAMES.map((each) => [each, { ...NOTHING }]));
  protected jobs: string[] = [];

  constructor(options = {}, node = new SimulatedNode(options)) {
    this.node = node;
  }

  async play(steps): Promise<void> {
    for (const each of [...steps, { kind: 'calm' }]) {
      await this[each.kind](each);
      this.checkNoDip();
    }
    this.checkUndisturbed();
  }

  async reserve({ name, memory, cpu, lateMs, now }) {
    await this.request({ verb: 'reserve', name, memory, cpu, now }, lateMs);
  }

  async release({ name, lateMs }) {
    await this.request({ verb: 'release', name }, lateMs);
  }

  async pass({ afterMs }) {
    this.node.time += afterMs;
    await this.node.agent.pass();
    if (this.node.revive()) await this.node.agent.pass();
    this.checkNoDip();
    this.checkNoOvercommit();
  }

  hostMoves({ picks }) {
    for (const pick of picks) {
      const possible = this.node.ecs.transitions();
      if (possible.length > 0) this.node.ecs.step(possible[pick % possible.length]);
    }
  }

  queueJob({ memory }) {
    this.jobs.push(this.node.queueJob(memory));
  }

  stopJob({ pick }) {
    const [task] = this.jobs.splice(pick % Math.max(1, this.jobs.length), 1);
    if (task) this.node.ecs.stopTask({ cluster: this.node.spec.cluster, task });
  }

  faults({ faults }) {
    const coming = [...faults];
    this.node.fault = () => coming.shift();
  }

  staleReads({ ms }) {
    this.node.ecs.staleReadsMs = ms;
  }

  diskFull({ full }) {
    this.node.diskFull = full;
  }

  crash({ after }) {
    this.node.crashAfter = after;
  }

  killPlaceholder({ pick }) {
    const running = this.node.placeholders().filter(({ lastStatus }) => lastStatus === 'RUNNING');
    const victim = running[pick % running.length];
    if (!victim) return;
    this.node.ecs.containerExited(victim.arn, 137);
    this.floor.set(reservationOfGroup(victim.group), { ...NOTHING });
  }

  /** Ends all faults, and gives the node time to come to rest. */
  async calm() {
    const { node } = this;
    Object.assign(node, { fault: () => undefined, diskFull: false, crashAfter: Number.POSITIVE_INFINITY });
    node.ecs.staleReadsMs = 0;
    // Each round outlasts every back-off, then goes on for as long as the node has something to do.
    for (let round = 0; round < 3; round++) {
      node.time += 5 * MINUTE;
      for (let passes = 0, calls = -1; calls < node.calls.length; passes++) {
        assert(passes < 200, 'the node never came to rest');
        calls = node.calls.length;
        node.ecs.settle();
        await this.pass({ afterMs: 1 });
      }
    }
    this.checkNoLeak();
    for (const each of NAMES) {
      const least = (resource) => Math.min(this.held(each, resource), this.wanted.get(each)[resource]);
      this.floor.set(each, { memory: least('memory'), cpu: least('cpu') });
    }
  }

  /** MiB that the node says its standing reservations hold. */
  protected get standingMemory(): number {
    return 0;
  }

  protected forgetFloors(): void {
    for (const each of NAMES) this.floor.set(each, { ...NOTHING });
  }

  private async request(change, lateMs: number) {
    const { node } = this;
    node.time += 10;
    const issuedAt = node.time - lateMs;
    const request = { ...change, issuedAt };
    const isNewest = issuedAt > this.wanted.get(change.name).issuedAt;
    // Ties have tests of their own.
    if (issuedAt === this.wanted.get(change.name).issuedAt) return;

    const submission = node.submit(request);
    const stored = !submission.isFinal;
    if (!stored && submission.reply().message.includes('would wait for ever')) {
      const others = [...this.wanted].filter(([each]) => each !== change.name);
      const memory = change.memory + sum(others.map(([, wanted]) => wanted.memory));
      // The margin is for the memory that placeholders of CPU take.
      assert(memory > 100 * GIB - 512, `a request was refused, though all holds come to only ${memory} MiB`);
      return;
    }
    assert.equal(stored, isNewest && !node.diskFull, 'a request is accepted if it is the newest and can be stored');
    if (!stored) return;

    const floor = this.floor.get(change.name);
    const lowered = Object.fromEntries(RESOURCES.map((each) => [each, Math.min(floor[each], change[each] ?? 0)]));
    this.floor.set(change.name, lowered as typeof floor);
    if (change.now && !(await this.verdictOn(request))) this.floor.set(change.name, floor);
    else this.wanted.set(change.name, { ...NOTHING, ...request });
  }

  /** Whether an all-or-nothing request came to stand. */
  private async verdictOn({ name, issuedAt }): Promise<boolean> {
    const stored = () => JSON.parse(this.node.disk).intents.find((claim) => claim.name === name);
    for (let passes = 0; stored().trial; passes++) {
      assert(passes < 20, 'an all-or-nothing request was never decided');
      await this.pass({ afterMs: 5000 });
    }
    return stored().issuedAt === issuedAt;
  }

  private held(name: string, resource): number {
    return sum(
      sizesOf(
        this.node.placeholders(name).filter(({ lastStatus }) => lastStatus === 'RUNNING'),
        resource,
      ),
    );
  }

  private checkUndisturbed(): void {
    const { node } = this;
    const harmless = /^(StartTask|StopTask|PutAttributes|Describe\w+)$/;
    assert.deepEqual(
      node.calls.filter(({ action }) => !harmless.test(action)),
      [],
      'promise 1: an unexpected call',
    );
    const stopped = this.jobs.filter((arn) => node.ecs.task(arn).desiredStatus === 'STOPPED');
    assert.deepEqual([...stopped, ...node.terminations], [], 'promise 1: a job was disturbed');
  }

  protected checkNoDip(): void {
    for (const name of NAMES) {
      for (const resource of RESOURCES) {
        const [held, floor] = [this.held(name, resource), this.floor.get(name)[resource]];
        assert(held >= floor, `promise 2: ${name}'s ${resource} dipped to ${held}, below ${floor}`);
      }
    }
  }

  /** What the agent calls held gets used, so the scheduler must really be holding it. */
  protected checkNoOvercommit(): void {
    for (const name of NAMES) {
      const { memoryMiB = 0, cpuUnits = 0 } = this.node.reservation(name)?.held ?? {};
      const really = { memory: this.held(name, 'memory'), cpu: this.held(name, 'cpu') };
      assert(
        memoryMiB <= really.memory && cpuUnits <= really.cpu,
        `promise 2: overcommit: ${name} counts ${memoryMiB} MiB and ${cpuUnits} units; ECS holds ${JSON.stringify(really)}`,
      );
    }
  }

  private checkNoLeak(): void {
    const { node } = this;
    for (const name of NAMES) {
      for (const resource of RESOURCES) {
        const sizes = sizesOf(node.placeholders(name), resource);
        const excess = sum(sizes) - this.wanted.get(name)[resource];
        const what = `${name}'s ${resource} is ${sizes.join('+')} for ${this.wanted.get(name)[resource]}`;
        assert(!sizes.some((size) => size <= excess), `promise 3: a removable slice remains: ${what}`);
        const room = node.remaining.memory >= 6 ? node.remaining[resource] : 0;
        if (excess < 0 && !node.problems.includes('wait-impossible'))
          assert(room < Math.max(6, Math.min(-excess, GIB + 6)), `it waits beside ${room} of room: ${what}`);
        if (excess > 0) assert(room < sum(sizes) - excess, `it holds extra beside ${room} of room: ${what}`);
      }
    }
    const heldMemory = sum(NAMES.map((name) => this.held(name, 'memory')));
    assert.equal(node.instance.attributes['hpc.reserved-memory'], String(heldMemory + this.standingMemory));
  }
}
