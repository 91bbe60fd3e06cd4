import assert from 'node:assert/strict';
import { STALE_READS_MS } from '../../../../agent/core/leaving/budget-plan';
import { storeChange } from '../../../../lib/model/persisted-folder';
import { InputError, sum } from '../../../../lib/model/quantities';
import { SimulatedFolder } from '../core/persisted/simulated-folder';
import { GIB, MINUTE } from '../simulated-node';
import { Fleet, type Member } from './fleet';
import { Oracle, type Stack } from './oracle';
import { seeded } from './seeded';

const ROUNDS_PER_SPELL = 30;
/** A start counts only if it places a task: a node that waits for room asks every five minutes. */
const WRITES = /^(StopTask|PutAttributes|UpdateContainerInstancesState|Terminate)/;
/** Longer than any wait of the agent's: for a rollback, and between two looks at a drain. */
const QUIET_MS = 50 * MINUTE;
const SETTLES_WITHIN_MS = 10 * 60 * MINUTE;

/** The GiB that each name may have. The stack, the capacity and a node can all have "cache". */
const STANDING = { os: [2, 8], weights: [20, 58, 62, 70], index: [6, 12], cache: [4] };
const PERSISTED = { cache: [1, 5, 25], scratch: [2, 10] };
const OWN = { cache: [3], mine: [1, 15] };

/** One capacity's life: all kinds of changes and mishaps at once, under stale reads, and then peace. */
export class FleetHistory {
  readonly fleet: Fleet;
  /** What happened, for the message of a failure. */
  readonly story: string[] = [];
  private readonly folder = new SimulatedFolder();
  private readonly oracle: Oracle;
  private readonly random: () => number;
  /** The present one last. */
  private readonly stacks: Stack[] = [];
  /** What the operators and CloudFormation have begun, and when they finish it. */
  private pending: { at: number; finish: () => unknown }[] = [];
  private readonly missedChange = new Set<Member>();
  private mishaps = 0;
  private writes = 0;

  constructor(seed: number) {
    this.random = seeded(seed);
    const size = this.pick([3, 4, 5]);
    const leaving = {
      maxUnavailablePercent: this.pick([20, 40]),
      idleTimeoutMs: this.pick([undefined, 3 * MINUTE]),
    };
    this.stacks.push(this.newStack('first'));
    const { folder } = this;
    const spec = { ...this.stacks[0], leaving };
    this.fleet = new Fleet({ size, min: size - 1, spec, seed, folder, staleReadsMs: STALE_READS_MS });
    this.oracle = new Oracle(this.fleet, folder, leaving);
    this.fleet.afterPass = (node) => {
      node.fault = (action) => this.fateOf(node, action);
      this.oracle.checkPromise8();
    };
    folder.fault = () => (this.random() < 2 * this.mishaps ? 'ThrottlingException' : undefined);
  }

  /** @param spells how many times the changes begin and stop */
  async play(spells = 1): Promise<void> {
    try {
      await this.fleet.run(30_000);
      Object.assign(this.fleet, { bootMs: 2 * MINUTE, deliveryMs: this.pick([0, 20_000]) });
      for (let spell = 0; spell < spells; spell++) {
        await this.stir();
        await this.pause();
      }
      await this.settle();
    } catch (error) {
      throw new Error(`${error.message}\nafter:\n${this.story.join('\n')}`, { cause: error });
    }
  }

  private async stir(): Promise<void> {
    const events: [weight: number, (node: Member) => unknown][] = [
      [4, () => this.deploy(this.newStack())],
      [2, () => this.stacks.length > 1 && this.deploy(this.stacks.at(-2))],
      [3, () => this.persist(1)],
      [2, () => this.persist(2)],
      [1, () => this.persistByDocument()],
      [2, (node) => this.changeOwn(node, this.newRequest(OWN))],
      [1, () => this.scaleOut()],
      [6, (node) => this.queueJob(node)],
      [5, (node) => this.endJobs(node)],
      [1, (node) => this.suspect(this.pick([[node], this.fleet.nodes]))],
      [1, (node) => this.breakDown(node)],
      [1, (node) => this.drainForAWhile(node)],
      [4, (node) => this.interrupt(node)],
    ];
    const weighted = events.flatMap(([weight, event]) => Array(weight).fill(event));
    this.mishaps = 0.08;
    for (let round = 0; round < ROUNDS_PER_SPELL; round++) {
      // What matters most happens to a node that is on its way out.
      const draining = this.fleet.nodes.filter(({ instance }) => instance.status === 'DRAINING');
      const node = this.pick([...this.fleet.nodes, ...draining, ...draining]);
      if (node) await this.pick(weighted)(node);
      await this.finishUpTo(this.fleet.time);
      const ms = this.pick([10_000, 10_000, 30_000, 2 * MINUTE]);
      await this.fleet.run(ms, Math.max(10_000, ms / 6));
    }
  }

  /** The changes stop, and the jobs run on. */
  private async pause(): Promise<void> {
    this.tell('a pause');
    this.mishaps = 0;
    await this.finishUpTo(Number.POSITIVE_INFINITY);
    for (const node of this.fleet.nodes) {
      node.crashAfter = Number.POSITIVE_INFINITY;
      if (this.missedChange.delete(node)) await node.send({ verb: 'catchup' });
    }
    for (const task of this.fleet.ecs.waitingTasks()) this.fleet.ecs.giveUpOn(task);
    const steady = new Set(this.fleet.nodes);
    for (let minutes = 0; minutes < 36; minutes++) {
      await this.fleet.run(MINUTE, minutes < 5 ? 20_000 : MINUTE);
      for (const node of steady) if (node.instance.status !== 'ACTIVE') steady.delete(node);
    }
    for (const node of steady) this.oracle.checkPromise9(node);
  }

  private async settle(): Promise<void> {
    const { fleet } = this;
    const placed = () => sum(fleet.nodes.map(({ arn }) => fleet.ecs.tasksOn(arn).length));
    const activity = () => [this.writes, placed(), fleet.launched.length, fleet.terminated.length].join();
    const deadline = fleet.time + SETTLES_WITHIN_MS;
    for (const node of fleet.nodes) this.endJobs(node);
    for (let quietSince = fleet.time; fleet.time - quietSince < QUIET_MS; ) {
      assert(fleet.time < deadline, 'the fleet never settled');
      const before = activity();
      await fleet.run(MINUTE, MINUTE);
      if (activity() !== before) quietSince = fleet.time;
    }
    assert(fleet.out === 0, `the fleet settled with ${fleet.out} nodes out`);
    for (const node of fleet.nodes) {
      assert(!node.part.suspicion && !this.oracle.broken.has(node.id), `${node.id} stays with its fault`);
      this.oracle.checkPromise9(node);
    }
  }

  /** The association reaches most nodes. The launch template and the DAEMON service follow a little later. */
  private deploy(stack: Stack): void {
    this.stacks.push(stack);
    const reached = this.fleet.nodes.filter(() => this.random() < 0.85);
    this.tell(
      'deploy',
      stack,
      'reaches',
      reached.map(({ id }) => id),
    );
    for (const node of reached) {
      node.crashAfter = Number.POSITIVE_INFINITY;
      node.apply(stack);
      this.oracle.noteTold(node, stack);
    }
    this.later([0, 30_000, 2 * MINUTE], () => {
      if (stack !== this.stacks.at(-1)) return;
      this.tell('the resources follow');
      this.fleet.updateResources(stack);
    });
  }

  /** All the operators read before any writes, and their commands arrive in any order. */
  private async persist(operators: number): Promise<void> {
    const standing = this.stacks.at(-1).reservations.map(({ name }) => name);
    const plans = Array.from({ length: operators }, () => this.newRequest(PERSISTED)).flatMap((request) => {
      try {
        return [this.folder.plan(request, standing)];
      } catch (error) {
        if (error instanceof InputError) return [];
        throw error;
      }
    });
    for (const { request, parameter } of plans.reverse()) {
      const isStored = await storeChange(this.folder.port(), parameter).then(
        () => true,
        () => false,
      );
      if (!isStored) continue;
      this.tell('persist', request);
      this.later([0, 0, MINUTE], () => this.sendToAll({ ...request, persist: true }));
    }
  }

  private async persistByDocument(): Promise<void> {
    const request = { ...this.newRequest(PERSISTED), persist: true, commandId: `command-${this.story.length}` };
    this.tell('by document', request);
    // A node that refuses it before another has stored it takes it only when it next catches up.
    for (const node of this.fleet.nodes) this.missedChange.add(node);
    await this.sendToAll(request);
  }

  private async sendToAll(request): Promise<void> {
    for (const node of this.fleet.nodes) {
      if (this.random() < this.mishaps) this.missedChange.add(node);
      else await node.send(request);
      node.revive();
    }
  }

  private changeOwn(node: Member, request): void {
    // On a node that an operator drains, it would last only until the node noticed.
    if (this.pending.some((each) => 'node' in each && each.node === node)) return;
    const submission = node.submit(request);
    if (submission.isFinal && submission.reply().outcome === 'refused') return;
    this.tell(node.id, request);
    this.oracle.noteOwnChange(node, request);
  }

  private scaleOut(): void {
    this.tell('scale out');
    this.fleet.resize({ desiredCapacity: this.fleet.desired + 1 });
  }

  /** It takes the first room that fits, on any node. */
  private queueJob(node: Member): void {
    const { memory } = node.remaining;
    const size = Math.max(GIB, this.pick([GIB, 10 * GIB, memory]));
    this.tell('queue a job of', size);
    node.queueJob(size);
  }

  private endJobs(node: Member): void {
    const jobs = this.fleet.jobsOn(node).filter((job) => this.fleet.ecs.task(job).host);
    if (jobs.length > 0) this.tell(node.id, 'ends its jobs');
    for (const job of jobs) this.fleet.ecs.containerExited(job);
  }

  suspect(nodes: Member[]): void {
    this.tell(
      'a software fault on',
      nodes.map(({ id }) => id),
    );
    for (const { id, part } of nodes) {
      part.suspicion = 'a mismatch';
      this.oracle.suspected.add(id);
    }
  }

  /** The GPU's module finds its fault again after each restart. */
  private breakDown(node: Member): void {
    this.tell(node.id, 'has a certain fault');
    this.oracle.broken.add(node.id);
    const fault = { reason: 'Xid 79', deadline: this.fleet.time + 48 * 60 * MINUTE, onceJoined: 'retire' as const };
    Object.assign(node.part, { reconcile: async () => node.agent.membership.reportFault(fault) });
  }

  /** An operator drains a node, and makes it active again unless it has set out to leave meanwhile. */
  private drainForAWhile(node: Member): void {
    if (node.instance.status !== 'ACTIVE' || this.oracle.holdsOf(node).some(({ isOwn }) => isOwn)) return;
    this.tell('an operator drains', node.id);
    this.fleet.setStatus(node, 'DRAINING');
    const undo = () => {
      if (!this.fleet.members.has(node.id) || node.agent.status().retirement) return;
      if (node.agent.status().leaving?.phase === 'draining') return;
      this.tell('an operator activates', node.id);
      this.fleet.setStatus(node, 'ACTIVE');
    };
    this.later([MINUTE, 4 * MINUTE], undo);
    // Until reads show the node active again.
    this.pending.push(Object.assign({ at: this.fleet.time + 10 * MINUTE, finish() {} }, { node }));
  }

  private interrupt(node: Member): void {
    const how = this.pick(['restart', 'reboot', 'crash'] as const);
    this.tell(node.id, how);
    if (how === 'crash') node.crashAfter = Math.floor(this.random() * 8);
    else {
      node.crashAfter = Number.POSITIVE_INFINITY;
      node[how]();
    }
  }

  /** Jobs also land in the instant before a drain. */
  private fateOf(node: Member, action: string): 'throttle' | 'lost-reply' | undefined {
    if (WRITES.test(action)) this.writes++;
    const fate = this.random() < this.mishaps ? this.pick(['throttle', 'lost-reply'] as const) : undefined;
    if (action !== 'UpdateContainerInstancesState' || node.calls.at(-1).input.status !== 'DRAINING') return fate;
    this.tell(node.id, 'drains itself', fate ?? '');
    if (node.instance.status === 'ACTIVE') this.oracle.noteDrain(node, fate === 'throttle');
    if (this.random() < 4 * this.mishaps) this.fleet.startJob(node);
    return fate;
  }

  private newStack(image = this.pick([this.stacks.at(-1).stack.launch.image, 'first', 'first', 'second'])): Stack {
    const reservations = Object.entries(STANDING)
      .filter(([name]) => this.random() < (name === 'cache' ? 0.15 : 0.6))
      .map(([name, sizes]) => ({ name, ...this.newAmounts(sizes) }));
    return { reservations, stack: { revision: `r${this.stacks.length}`, launch: { image } } };
  }

  private newRequest(names: Record<string, number[]>) {
    const name = this.pick(Object.keys(names));
    this.folder.time += 10;
    const request = { name, issuedAt: this.folder.time };
    if (this.random() < 0.35) return { ...request, verb: 'release' };
    return { ...request, verb: 'reserve', ...this.newAmounts(names[name]) };
  }

  private newAmounts(gib: number[]) {
    return { memory: this.pick(gib) * GIB, cpu: this.pick([0, 0, 512]) };
  }

  private later(delays: number[], finish: () => unknown): void {
    this.pending.push({ at: this.fleet.time + this.pick(delays), finish });
  }

  private async finishUpTo(time: number): Promise<void> {
    const due = this.pending.filter(({ at }) => at <= time);
    this.pending = this.pending.filter(({ at }) => at > time);
    for (const { finish } of due) await finish();
  }

  private pick<T>(choices: readonly T[]): T {
    return choices[Math.floor(this.random() * choices.length)];
  }

  private tell(...what: unknown[]): void {
    const words = what.map((each) => (typeof each === 'string' ? each : JSON.stringify(each)));
    this.story.push([new Date(this.fleet.time).toISOString().slice(11, 19), ...words].join(' '));
  }
}
