import assert from 'node:assert/strict';
import { revisionDigest } from '../../../../lib/model/convergence';
import { type Amounts, RESOURCES, totalOf } from '../../../../lib/model/quantities';
import type { SimulatedFolder } from '../core/persisted/simulated-folder';
import { type Fleet, type Member, SIZE } from './fleet';

/* Promises 8 and 9, judged by what was asked and by what ECS counts. Of the agent it reads only the status. */

export interface Stack {
  readonly reservations: readonly (Amounts & { name: string })[];
  readonly stack: { readonly revision: string; readonly launch: { readonly image: string } };
}

interface Change extends Partial<Amounts> {
  readonly name: string;
  readonly issuedAt: number;
}

/** A CPU placeholder takes a little memory too. */
const OVERHEAD: Amounts = { memory: 256, cpu: 0 };
const SHORTAGE = /^(reservation|persisted)-/;

export class Oracle {
  /** By instance id, the nodes that have ever had a fault of each kind. */
  readonly suspected = new Set<string>();
  readonly broken = new Set<string>();
  /** Those that gave up joining while they were empty. A job that lands after that runs on. */
  private readonly failedToStart = new Set<Member>();
  private readonly breaches: string[] = [];
  private readonly told = new Map<Member, Stack>();
  private readonly ownChanges = new Map<Member, Change[]>();
  /** The nodes that took a place in the budget, and when each was last seen running. */
  private readonly placed = new Map<Member, number>();
  private largest = 0;

  constructor(
    private readonly fleet: Fleet,
    private readonly folder: SimulatedFolder,
    private readonly leaving: { maxUnavailablePercent: number; idleTimeoutMs?: number },
  ) {}

  stackOf(node: Member): Stack {
    return this.told.get(node) ?? node.launched;
  }

  noteTold(node: Member, stack: Stack): void {
    this.told.set(node, stack);
    const isTaken = ({ name }: Change) => stack.reservations.some((each) => each.name === name);
    const own = this.ownChanges.get(node) ?? [];
    this.ownChanges.set(
      node,
      own.map((each) => (isTaken(each) ? { name: each.name, issuedAt: each.issuedAt } : each)),
    );
  }

  noteOwnChange(node: Member, change: Change): void {
    this.ownChanges.set(node, [...(this.ownChanges.get(node) ?? []), change]);
  }

  /** The newest change to each name that holds something, among the node's and the capacity's. */
  holdsOf(node: Member): (Change & { isOwn?: boolean })[] {
    const persisted = [...this.folder.parameters.values()].map(({ value }) => JSON.parse(value).request);
    const own = (this.ownChanges.get(node) ?? []).map((each) => ({ ...each, isOwn: true }));
    const inOrder = [...persisted, ...own].sort((a, b) => a.issuedAt - b.issuedAt);
    const newest = new Map(inOrder.map((change) => [change.name, change]));
    for (const { name } of this.stackOf(node).reservations) newest.delete(name);
    return [...newest.values()].filter(({ memory }) => memory !== undefined);
  }

  /** Call it as a node asks ECS to drain it. A breach is kept for later, since the agent would catch an error. */
  noteDrain(node: Member, isThrottled: boolean): void {
    const isBusy = this.fleet.jobsOn(node).some((job) => this.fleet.ecs.task(job).host);
    if (!isBusy && node.instance.attributes['hpc.leaving'] === 'joining') this.failedToStart.add(node);
    if (isThrottled || this.broken.has(node.id) || this.failedToStart.has(node)) return;
    if (isBusy && !this.suspected.has(node.id)) this.breaches.push(`${node.id} is busy and well, and drained itself`);
    // An empty node needs no place if it has an idle timeout.
    if (isBusy || this.leaving.idleTimeoutMs === undefined) this.placed.set(node, this.fleet.time);
  }

  checkPromise8(): void {
    const { fleet, placed } = this;
    this.largest = Math.max(this.largest, fleet.desired);
    for (const [node, seenAt] of placed) {
      const isRunning = fleet.members.has(node.id);
      if (isRunning) placed.set(node, fleet.time);
      if (isRunning ? node.instance.status === 'ACTIVE' : fleet.time - seenAt >= fleet.bootMs) placed.delete(node);
    }
    const allowed = Math.max(1, Math.floor((this.largest * this.leaving.maxUnavailablePercent) / 100));
    assert(
      placed.size <= allowed,
      `promise 8: ${[...placed.keys()].map(({ id }) => id)} are out, and the budget is ${allowed}`,
    );
    assert(this.breaches.length === 0, `promise 8: ${this.breaches[0]}`);
    // A certain fault does not wait for a task that has yet to reach the node.
    const killed = fleet.killed.map((job) => fleet.ecs.task(job));
    const isSpared = ({ instanceArn, startedAt }) =>
      !startedAt && this.broken.has(fleet.ecs.instance(instanceArn).ec2InstanceId);
    assert(killed.every(isSpared), 'promise 8: a job was killed');
  }

  /** For a node that has been left in peace for a while. */
  checkPromise9(node: Member): void {
    const stack = this.stackOf(node);
    const holds = this.holdsOf(node);
    const wanted = totalOf([...stack.reservations, ...holds] as Amounts[]);
    const withheld = this.withheldOn(node);
    const { convergence, reservations } = node.agent.status();
    const codes = convergence.lacks.map(({ code }) => code);
    const check = (isSo: unknown, what: string) =>
      assert(isSo, `promise 9: ${node.id} ${what}: ${JSON.stringify({ wanted, withheld, convergence, reservations })}`);

    const waitsForItsOwn = reservations.some(
      ({ state, kind, persisted }) => state === 'waiting' && kind !== 'standing' && !persisted,
    );
    const saysShort = waitsForItsOwn || codes.some((code) => SHORTAGE.test(code));
    const isShort = RESOURCES.some((resource) => withheld[resource] < wanted[resource]);
    check(!isShort || saysShort, 'lacks room, and does not say so');
    check(!convergence.lacks.some(({ kind }) => kind === 'working'), 'is still at work');
    check(convergence.revision === revisionDigest(stack.stack.revision), 'names another revision');
    const isOnOtherImage = node.launched.stack.launch.image !== stack.stack.launch.image;
    check(codes.includes('image') === isOnOtherImage, 'is wrong about its image');

    const isEmpty = this.fleet.jobsOn(node).length === 0;
    const fits = wanted.memory < 0.95 * SIZE.memory;
    if (!isEmpty || !fits) return;
    check(!isShort && !saysShort, 'has room for all, and lacks some');
    const unregistered = SIZE.memory - node.instance.registered.memory;
    check(unregistered <= wanted.memory || codes.includes('memory-unregistered'), 'wastes memory, and does not say so');
    const most = totalOf([{ ...wanted, memory: Math.max(wanted.memory, unregistered) }, OVERHEAD]);
    // A placeholder is replaced by a smaller one only where there is room for both.
    const cannotShrink = node.placeholders().some(({ needs }) => needs.memory > node.remaining.memory);
    const mayStrand = cannotShrink || codes.includes('memory-unregistered');
    check(withheld.cpu <= most.cpu && (mayStrand || withheld.memory <= most.memory), 'holds too much');
  }

  /** What ECS gives to no job. */
  private withheldOn({ arn, instance }: Member): Amounts {
    const running = this.fleet.ecs
      .tasksOn(arn)
      .filter((task) => task.family !== 'job' && task.lastStatus === 'RUNNING' && task.desiredStatus === 'RUNNING');
    return totalOf([
      { memory: SIZE.memory - instance.registered.memory, cpu: 0 },
      ...running.map(({ needs }) => needs),
    ]);
  }
}
