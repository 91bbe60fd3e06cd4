import type { ConvergenceStatus } from '../../../lib/model/convergence';
import type { CoreStatus } from '../../../lib/model/protocol';
import { type Problem, toAmounts, toFigures } from '../../../lib/model/protocol';
import { type Amounts, formatDuration, sum, totalOf } from '../../../lib/model/quantities';
import { REPORT_DAMAGE_MS } from '../../platform/damaged-files';
import { describeError } from '../../platform/errors';
import { Retrier } from '../../platform/retrier';
import { momentOf, showTime } from '../../platform/time';
import { advanceLease, isLive, mapLive } from '../claims/claims';
import { STANDING_CLAIM } from '../claims/credit';
import { Enforcement } from '../claims/enforcement';
import { LiveReservations } from '../claims/reconciler';
import { StandingReservations } from '../claims/standing/reconciler';
import { convergenceAttributes, convergenceOf } from '../convergence/status';
import { Leaving } from '../leaving/reconciler';
import { Membership } from '../membership/reconciler';
import { PlaceholderImage } from '../placeholder-image/builder';
import { DrainWatch } from '../retirement/drain-watch';
import { retirementStatus } from '../retirement/plan';
import { Retirer } from '../retirement/reconciler';
import { AttributePublisher, statusAttributes } from './attributes';
import { MetricReporter } from './metrics';
import type { NodePart } from './part';
import type { LocalTask, NodeContext, Observation } from './ports';
import { UserTasks } from './user-tasks';

/** The ECS agent restarts within this. */
const STALE_AFTER_MS = 60_000;
const ASK_DOCKER_AFTER_MS = 2 * STALE_AFTER_MS;

/** The whole node. Each pass observes, then lets every part take the steps between wanted and observed. */
export class NodeReconciler {
  readonly live: LiveReservations;
  readonly retirer: Retirer;
  readonly attributes: AttributePublisher;
  readonly standing: StandingReservations;
  readonly membership: Membership;
  private readonly image: PlaceholderImage;
  private readonly userTasks: UserTasks;
  private readonly drainWatch: DrainWatch;
  private readonly leaving: Leaving;
  private readonly enforcement: Enforcement;
  private readonly metrics: MetricReporter;
  private readonly parts: NodePart[] = [];
  /** A part that throws, as over a file that it cannot read, must not take the others with it. */
  private readonly guards = new Map<NodePart, Retrier>();
  private observation?: Observation;
  private silence?: { readonly since: number; readonly cause: string };

  constructor(readonly context: NodeContext) {
    this.image = new PlaceholderImage(context);
    this.live = new LiveReservations(
      context,
      this.image,
      (name) => this.startBlocker(name),
      () => this.reservable,
    );
    this.retirer = new Retirer(context, () => this.membership.record, this.parts);
    this.membership = new Membership(context, this.retirer);
    this.standing = new StandingReservations(context, this.live, this.membership, this.image);
    this.userTasks = new UserTasks(context);
    this.drainWatch = new DrainWatch(context);
    this.enforcement = new Enforcement(context);
    this.attributes = new AttributePublisher(context);
    this.metrics = new MetricReporter(context, this.parts);
    this.leaving = new Leaving(this, this.parts);
    this.add(this.leaving);
  }

  /** The most that live reservations could ever hold. */
  get reservable(): Amounts {
    return this.standing.reservable;
  }

  add(part: NodePart): void {
    this.parts.push(part);
    this.guards.set(part, new Retrier(this.context, 'finish a part of the pass'));
  }

  /** Whether the comings and goings of tasks matter to the node at present. */
  get followsTasks(): boolean {
    return this.dependsOnIdleness || this.parts.some(({ followsTasks }) => followsTasks);
  }

  /** Users' tasks, as last observed. */
  get tasks(): LocalTask[] {
    return this.userTasks.in(this.observation);
  }

  /** Whether the ECS agent failed to answer in the last pass. */
  get isBlind(): boolean {
    return this.silence !== undefined;
  }

  get convergence(): ConvergenceStatus {
    return convergenceOf(
      this.context,
      [this.standing, this.attributes, ...this.parts].flatMap(({ lacks = [] }) => lacks),
    );
  }

  /** Passes must not overlap. Says whether anything changed, in which case the next should follow soon. */
  async pass(): Promise<boolean> {
    const { store } = this.context;
    const observation = await this.observe();
    const before = store.state;
    void this.image.rebuildIfInDoubt();
    const mustClassify = this.dependsOnIdleness || this.parts.some((part) => part.needsTasksClassified);
    if (observation && mustClassify) await this.userTasks.classify(observation);
    this.advanceLeases(observation && this.userTasks.isBusy(observation));

    const userTasks = this.userTasks.in(observation);
    let changed = false;
    for (const [part, guard] of this.guards) {
      await guard.attempt(async () => {
        changed = (await part.reconcile?.(observation)) || changed;
      });
    }
    if (observation) await this.standing.reconcile(observation, userTasks.length === 0);
    if (observation) changed = (await this.live.reconcile(observation)) || changed;
    if (observation && !this.leaving.mayShowOwnDrain)
      await this.drainWatch.reconcile(observation, userTasks.length > 0);
    const findTasks = async () => (observation ? userTasks : this.tasksByDocker());
    await this.membership.reconcile(observation, async () => (await findTasks())?.length);
    // Before the node can go, so that what made it go is counted.
    this.metrics.report(this.status());
    await this.retirer.reconcile({
      observedAt: observation?.at,
      userTasks: store.state.retirement && (await findTasks()),
    });
    store.flush();

    // Also while the ECS agent is silent: a restart of Docker, which silences it, resets the cap.
    const shared = sum(this.parts.map(({ chargedToTasksMiB = 0 }) => chargedToTasksMiB));
    const { live, standing } = this.live.heldMemory;
    const schedulable = this.context.registered.memory - this.standing.withheldMemory(standing) - live;
    await this.enforcement.reconcile(schedulable + shared, userTasks.length > 0);
    if (this.observation) {
      const attributes = Object.assign(
        statusAttributes(this.summary()),
        this.standing.attributes,
        convergenceAttributes(this.context, this.convergence),
        ...this.parts.map((each) => each.attributes),
      );
      await this.attributes.reconcile(this.observation.containerInstance, attributes, this.live.isMidChange);
    }
    return changed || store.state !== before;
  }

  status(): CoreStatus {
    const { spec, agent, hostSize, store, now } = this.context;
    const { retirement } = store.state;
    const { observation } = this;
    const { state, reserved, reservations, problems } = this.summary();
    const status: CoreStatus = {
      capacity: spec.capacity,
      agent,
      state,
      observedAt: observation && showTime(this.context, observation.at),
      observedAgeMs: observation && now() - observation.at,
      host: toFigures(hostSize),
      reservable: toFigures(this.reservable),
      reserved,
      fixedRoom: this.standing.fixedRoom,
      tasks: this.userTasks.in(observation).length,
      keptBusy: this.live.hasPlaceholders,
      reservations,
      retirement: retirement && retirementStatus(retirement, this.context),
      convergence: this.convergence,
      taskMemoryCap: this.enforcement.cap,
      problems,
    };
    return Object.assign(status, ...this.parts.map((part) => part.status));
  }

  /** The part of the status that is cheap to work out. For the rest, the features must plan afresh. */
  private summary(): Pick<CoreStatus, 'state' | 'reserved' | 'reservations' | 'problems'> {
    const reservations = [...this.standing.statuses(), ...this.live.statuses()];
    const problems = this.problems();
    const health = problems.length > 0 ? 'degraded' : 'ready';
    return {
      state: this.context.store.state.retirement ? 'retiring' : health,
      reserved: toFigures(totalOf(reservations.map(({ held }) => toAmounts(held)))),
      reservations,
      problems,
    };
  }

  private startBlocker(name?: string): string | undefined {
    if (this.context.store.state.retirement) return 'the node is retiring';
    if (this.context.store.state.departure) return 'the node is draining';
    return this.standing.awaitsDaemon && name !== STANDING_CLAIM
      ? 'the room is kept for the standing placeholder, which is missing'
      : undefined;
  }

  /** With the ECS agent long silent, as on many a node that is being retired, Docker still knows what runs. */
  private async tasksByDocker(): Promise<LocalTask[] | undefined> {
    const { containers, gateWasOpen, now } = this.context;
    const { containerInstance, isComplete } = this.membership.record;
    const neverRegistered = isComplete && containerInstance === undefined;
    if (!neverRegistered && now() - (this.silence?.since ?? now()) < ASK_DOCKER_AFTER_MS) return undefined;
    // Docker may be what keeps it from registering. If this very process has watched throughout, it was given no task.
    const tasks = await containers.tasks().catch(() => (neverRegistered && !gateWasOpen ? [] : undefined));
    const userTasks = tasks && this.userTasks.in({ tasks });
    if (neverRegistered && userTasks?.length) this.membership.noteUnseenRegistration();
    return userTasks;
  }

  private get dependsOnIdleness(): boolean {
    const { intents, retirement } = this.context.store.state;
    return retirement !== undefined || intents.some(isLive);
  }

  private async observe(): Promise<Observation | undefined> {
    const at = this.context.now();
    const slices = new Set(this.context.store.state.slices.map(({ arn }) => arn));
    try {
      this.observation = { ...(await this.context.introspect(slices)), at };
    } catch (error) {
      this.silence = { since: this.silence?.since ?? at, cause: describeError(error) };
      return undefined;
    }
    this.silence = undefined;
    this.membership.observe(this.observation);
    this.standing.observe(this.observation);
    this.live.observe(this.observation);
    return this.observation;
  }

  private advanceLeases(busy: boolean | undefined): void {
    const { store, log } = this.context;
    store.remember(
      mapLive(store.state, (claim) => {
        const next = advanceLease(claim, momentOf(this.context), busy);
        if (!isLive(next)) log.info('a reservation has ended', { name: next.name, why: next.ended });
        return next;
      }),
    );
  }

  private problems(): Problem[] {
    const { store, now } = this.context;
    const { damage } = store.state;
    const own = [...this.context.damagedFiles.problems];
    if (damage && now() - damage.at < REPORT_DAMAGE_MS) own.push({ code: 'state-damaged', message: damage.message });
    if (store.writeError)
      own.push({ code: 'state-unwritable', message: `cannot write the state: ${store.writeError}` });
    if (this.silence && !this.membership.isJoining && now() - this.silence.since > STALE_AFTER_MS) {
      const message = `the ECS agent has not answered for ${formatDuration(now() - this.silence.since)}: ${this.silence.cause}`;
      own.push({ code: 'ecs-agent-silent', message });
    }
    const core = [
      this.membership,
      this.standing,
      this.image,
      this.live,
      this.drainWatch,
      this.retirer,
      this.enforcement,
      this.attributes,
    ];
    return [...own, ...[...core, ...this.parts, ...this.guards.values()].flatMap(({ problems = [] }) => problems)];
  }
}
