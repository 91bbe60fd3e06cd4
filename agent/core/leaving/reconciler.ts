import type { ConvergenceStatus } from '../../../lib/model/convergence';
import {
  DEFAULT_IDLE_TIMEOUT_MS,
  type LeavingMark,
  type LeavingStatus,
  OUTDATED_PREFIX,
} from '../../../lib/model/leaving';
import { ATTRIBUTES } from '../../../lib/model/names';
import type { Problem } from '../../../lib/model/protocol';
import type { GroupFacts } from '../../platform/aws/group';
import { Retrier } from '../../platform/retrier';
import { isLive } from '../claims/claims';
import type { MembershipRecord } from '../membership/record';
import type { NodePart } from '../node/part';
import type { LocalTask, NodeContext, Observation } from '../node/ports';
import { NO_DEADLINE } from '../retirement/plan';
import type { Retirer } from '../retirement/reconciler';
import { Budget } from './budget';
import { STALE_READS_MS } from './budget-plan';
import { Departure } from './departure';
import {
  type Cause,
  causesOf,
  groupAllows,
  lookIntervalOf,
  obstacleToReplacement,
  REASONS,
  type Vacancy,
} from './plan';

/** Tasks that end sooner are no daemons, and are not worth a read of ECS. */
const CLASSIFY_AFTER_MS = 60_000;
/** Nodes that fell idle together look at different times, so that each sees the drains of those before it. */
const LOOK_SPREAD = 0.1;
const SET_ASIDE = 'someone has put it on standby or detached it, so it is theirs to keep';

/** The rest of the node, as far as leaving depends on it. */
export interface LeavingNode {
  readonly context: NodeContext;
  readonly retirer: Pick<Retirer, 'begin'>;
  readonly membership: { readonly record: MembershipRecord };
  readonly attributes: { published(name: string): string | undefined };
  readonly convergence: ConvergenceStatus;
  readonly tasks: readonly LocalTask[];
}

/** Has the node leave with no operator: for what may be a false alarm, or because it is idle or outdated. */
export class Leaving implements NodePart<{ leaving?: LeavingStatus }> {
  private readonly context: NodeContext;
  private readonly budget: Budget;
  private readonly looking: Retrier;
  private readonly since: Partial<Record<'busy' | 'empty' | 'idle' | 'outdated', number>> = {};
  private departure?: Departure;
  /** Until then, a read of ECS may still show a drain that the node has undone. */
  private drainEchoesUntil = Number.NEGATIVE_INFINITY;
  private nextLookAt?: number;
  /** What the last look showed, while the node has had a cause to leave. */
  private seen?: { readonly group: GroupFacts; readonly causes: readonly Cause[]; readonly obstacle?: string };

  constructor(
    private readonly node: LeavingNode,
    private readonly parts: readonly NodePart[],
  ) {
    this.context = node.context;
    this.budget = new Budget(this.context, () => node.attributes.published(ATTRIBUTES.leaving));
    this.looking = new Retrier(this.context, 'look at the Auto Scaling group');
    const { departure, joinedBoot } = this.context.store.state;
    if (departure) this.departure = new Departure(this.context, departure, true);
    // An earlier daemon may have undone one just now.
    if (joinedBoot !== undefined) this.drainEchoesUntil = this.context.now() + STALE_READS_MS;
  }

  /** Whether a read of ECS that says DRAINING may be showing a departure's drain, which can be undone. */
  get mayShowOwnDrain(): boolean {
    return this.departure !== undefined || this.context.now() < this.drainEchoesUntil;
  }

  get followsTasks(): boolean {
    return this.departure !== undefined;
  }

  get needsTasksClassified(): boolean {
    const interval = lookIntervalOf(this.context.spec.leaving);
    if (interval === undefined && this.since.outdated === undefined) return false;
    return (this.age('busy') ?? -1) >= Math.min(CLASSIFY_AFTER_MS, (interval ?? Number.POSITIVE_INFINITY) / 10);
  }

  get attributes(): Record<string, string> {
    return this.budget.hasAttribute ? { [ATTRIBUTES.leaving]: this.mark } : {};
  }

  get problems(): Problem[] {
    const { leaving } = this.status;
    const waiting = leaving?.cause === 'fault' ? [{ code: 'waiting-to-leave', message: leaving.message }] : [];
    return [...waiting, ...this.looking.problems, ...(this.departure?.problems ?? [])];
  }

  get status(): { leaving?: LeavingStatus } {
    const { departure, seen } = this;
    if (this.context.store.state.retirement) return {};
    if (departure) {
      return { leaving: { cause: departure.record.cause, phase: 'draining', message: departure.message } };
    }
    const waits = (cause: LeavingStatus['cause'], why: string) => ({
      leaving: { cause, phase: 'waiting' as const, message: why },
    });
    if (this.fault) return waits('fault', `it has a fault, and stays for now: ${this.budget.obstacle}`);
    if (this.since.outdated !== undefined) return waits('outdated', OUTDATED_PREFIX + this.obstacleToReplacement);
    if (!seen || !this.causes.includes('idle')) return {};
    return waits('idle', `it is idle: ${seen.obstacle ?? `its group is at its minimum of ${seen.group.min}`}`);
  }

  async reconcile(observation: Observation | undefined): Promise<boolean> {
    const { store } = this.context;
    const { mark } = this;
    if (store.state.retirement) {
      if (store.state.departure) store.remember({ ...store.state, departure: undefined });
      this.departure = undefined;
      this.budget.withdraw();
      this.looking.reset();
      return false;
    }
    this.keepTime(observation);
    if (!this.departure) await this.lookAtGroup();
    if (!this.departure) await this.askBudget();
    if (this.departure) await this.depart(this.departure, observation);
    return this.mark !== mark;
  }

  private get mark(): LeavingMark {
    if (this.departure || this.context.store.state.retirement) return 'yes';
    const { mark = 'no' } = this.budget;
    // To the others, a node that waits is in service.
    return mark === 'claimed' || this.node.membership.record.joined ? mark : 'joining';
  }

  private get fault(): string | undefined {
    const { containerInstance, failure } = this.node.membership.record;
    // One that failed its start-up has been replaced for that, or is being kept for inspection.
    if (!containerInstance || failure?.isFinal) return undefined;
    return this.parts.find(({ suspicion }) => suspicion)?.suspicion;
  }

  /** What only this node has, and would be lost with it, or what it is still busy getting. */
  private get keeper(): string | undefined {
    const claim = this.context.store.state.intents.find((each) => isLive(each) && each.origin === undefined);
    if (claim) return `"${claim.name}" was made on this node, and keeps it`;
    // The drain itself stops the DAEMON service's placeholder, which is then a lack.
    const isWorking = !this.departure && this.node.convergence.lacks.some(({ kind }) => kind === 'working');
    if (isWorking) return 'it is still taking a change';
    return this.parts.find(({ keepsNode }) => keepsNode)?.keepsNode;
  }

  private get vacancy(): Vacancy {
    return {
      emptyMs: this.age('empty'),
      idleMs: this.keeper ? undefined : this.age('idle'),
      outdatedMs: this.age('outdated'),
      lacks: this.node.convergence.lacks,
    };
  }

  private get causes(): Cause[] {
    return causesOf(this.vacancy, this.context.spec.leaving);
  }

  private get obstacleToReplacement(): string {
    const known = this.keeper ?? obstacleToReplacement(this.vacancy);
    if (known) return known;
    if (!this.seen) return this.looking.error ?? 'it has yet to look at its group';
    if (this.seen.obstacle === SET_ASIDE) return SET_ASIDE;
    return this.wantsReplacement ? this.budget.obstacle : 'its group would launch the same instance again';
  }

  private get wantsReplacement(): boolean {
    if (!this.seen || this.seen.obstacle === SET_ASIDE) return false;
    return this.causes.includes('outdated') && this.allows('outdated', this.seen.group);
  }

  private allows(cause: Cause, group: GroupFacts): boolean {
    return groupAllows(cause, group, this.node.convergence.lacks);
  }

  private age(of: keyof Leaving['since']): number | undefined {
    const since = this.since[of];
    return since === undefined ? undefined : this.context.now() - since;
  }

  private keepTime(observation: Observation | undefined): void {
    const { joined, failure, isComplete, containerInstance } = this.node.membership.record;
    const neverRegistered = isComplete && !containerInstance;
    const hasTasks = this.node.tasks.length > 0;
    // One that is still joining, or in a warm pool, is not vacant. One that was given up is, though it is never idle.
    const isEmpty = observation ? !hasTasks && (joined || !!failure) : neverRegistered && !!failure;
    const states = {
      busy: hasTasks,
      empty: isEmpty,
      idle: isEmpty && joined && !failure?.isFinal && !this.keeper,
      outdated: this.node.convergence.state === 'outdated',
    };
    for (const name of ['busy', 'empty', 'idle', 'outdated'] as const) {
      this.since[name] = states[name] ? (this.since[name] ?? this.context.now()) : undefined;
    }
  }

  private async lookAtGroup(): Promise<void> {
    const { spec, instance, now, random } = this.context;
    const { causes, seen } = this;
    if (causes.length === 0) {
      this.seen = undefined;
      if (this.nextLookAt !== undefined && this.nextLookAt <= now()) this.nextLookAt = undefined;
      return this.looking.reset();
    }
    const interval = lookIntervalOf(spec.leaving) ?? DEFAULT_IDLE_TIMEOUT_MS;
    // A cause that has come since the last look does not wait for the next.
    if (seen && causes.some((cause) => !seen.causes.includes(cause))) this.seen = this.nextLookAt = undefined;
    this.nextLookAt ??= now() + random() * LOOK_SPREAD * interval;
    if (now() < this.nextLookAt) return;
    await this.looking.attempt(async () => {
      const group = await instance.group.describe();
      const cause = this.causes.find((each) => this.allows(each, group));
      const obstacle = cause && (await this.setOut(cause, group));
      this.seen = { group, causes, obstacle };
      this.nextLookAt = now() + interval;
    });
  }

  /** Says why the node cannot go, or else begins a departure, unless that needs a place in the budget. */
  private async setOut(cause: Cause, { desired, min }: GroupFacts): Promise<string | undefined> {
    const { ecs, instance } = this.context;
    if (cause !== 'emptied' && (await instance.group.lifecycle()) === 'set-aside') return SET_ASIDE;
    if (cause === 'outdated') return undefined;
    const { containerInstance } = this.node.membership.record;
    if (!containerInstance) return void this.node.retirer.begin(REASONS[cause], NO_DEADLINE);
    const wasDraining = await ecs.isDraining(containerInstance);
    if (cause === 'idle' && wasDraining) return 'someone else has drained it, so it is theirs to keep';
    // Auto Scaling would refuse anyway. This spares the nodes of the minimum a drain for nothing.
    if (cause === 'idle' && min > 0 && desired - (await ecs.countUpToPage('draining')) <= min) {
      return `with the nodes that are draining, its group is at its minimum of ${min}`;
    }
    this.begin(cause, containerInstance, wasDraining);
    return undefined;
  }

  private async askBudget(): Promise<void> {
    const { containerInstance } = this.node.membership.record;
    if (!containerInstance || !(this.fault || this.wantsReplacement)) return this.budget.withdraw();
    if (!(await this.budget.ask(containerInstance))) return;
    const { fault } = this;
    try {
      if (fault) this.node.retirer.begin(fault, NO_DEADLINE);
      else if (this.wantsReplacement) this.begin('outdated', containerInstance, false);
    } finally {
      this.budget.withdraw();
    }
  }

  private begin(cause: Cause, containerInstance: string, wasDraining: boolean): void {
    const { store } = this.context;
    if (store.state.retirement) return;
    const departure = { cause, containerInstance, wasDraining };
    // On disk first, or the next daemon would take the drain for an operator's. In an emptied group that does no harm.
    if (cause === 'emptied') store.remember({ ...store.state, departure });
    else store.commit({ ...store.state, departure });
    this.departure = new Departure(this.context, departure);
    this.budget.withdraw();
  }

  private async depart(departure: Departure, observation: Observation | undefined): Promise<void> {
    const { store, now } = this.context;
    const { cause } = departure.record;
    await departure.advance({
      observation,
      isStillWanted: () => !store.state.retirement && this.causes.includes(cause),
      groupAllows: (group) => this.allows(cause, group),
    });
    if (store.state.departure) return;
    this.departure = this.seen = this.since.idle = undefined;
    this.drainEchoesUntil = now() + 5 * STALE_READS_MS;
  }
}
