import { type NodeStatus, type Problem, toAmounts, toFigures } from '../../lib/model/protocol';
import { type Amounts, formatDuration, formatTime, sum, totalOf } from '../../lib/model/quantities';
import { standingHolders } from '../../lib/model/spec';
import { describeError } from '../errors';
import { Enforcement } from '../reservations/enforcement';
import { advanceLease, isLive, mapLive } from '../reservations/intents';
import { LiveReservations } from '../reservations/reconciler';
import { standingStatuses } from '../reservations/status';
import { DrainWatch } from '../retirement/drain-watch';
import { retirementStatus } from '../retirement/plan';
import { WayOut } from '../retirement/reconciler';
import { AttributePublisher, attributesOf } from './attributes';
import type { Feature } from './feature';
import { Membership } from './membership';
import { MetricReporter } from './metrics';
import type { LocalTask, NodeContext, Observation } from './ports';
import { RealTasks } from './real-tasks';
import { momentOf } from './time';

/** The ECS agent restarts within this. */
const STALE_AFTER_MS = 60_000;
const ASK_DOCKER_AFTER_MS = 2 * STALE_AFTER_MS;
const REPORT_DAMAGE_MS = 60 * 60_000;

/** The whole node. Each pass observes, then lets every part take the steps between wanted and observed. */
export class NodeReconciler {
  readonly live: LiveReservations;
  readonly wayOut: WayOut;
  readonly attributes: AttributePublisher;
  /** The most that live reservations could ever hold. */
  readonly reservable: Amounts;
  private readonly membership: Membership;
  private readonly realTasks: RealTasks;
  private readonly drainWatch: DrainWatch;
  private readonly enforcement: Enforcement;
  private readonly metrics: MetricReporter;
  private readonly features: Feature[] = [];
  private observation?: Observation;
  private silence?: { readonly since: number; readonly cause: string };

  constructor(readonly context: NodeContext) {
    this.live = new LiveReservations(context, () => this.standstill());
    this.wayOut = new WayOut(context);
    this.membership = new Membership(context, this.wayOut);
    this.realTasks = new RealTasks(context);
    this.drainWatch = new DrainWatch(context);
    this.enforcement = new Enforcement(context);
    this.attributes = new AttributePublisher(context);
    this.metrics = new MetricReporter(context);
    const { daemon = { memory: 0, cpu: 0 } } = standingHolders(context.spec.reservations);
    this.reservable = { memory: context.registered.memory - daemon.memory, cpu: context.registered.cpu - daemon.cpu };
  }

  add(feature: Feature): void {
    this.features.push(feature);
  }

  /** Whether the comings and goings of tasks matter to the node at present. */
  get followsTasks(): boolean {
    return this.dependsOnIdleness || this.features.some(({ followsTasks }) => followsTasks);
  }

  /** Users' tasks, as last observed. */
  get tasks(): LocalTask[] {
    return this.realTasks.in(this.observation);
  }

  /** Whether the ECS agent failed to answer in the last pass. */
  get isBlind(): boolean {
    return this.silence !== undefined;
  }

  /** Passes must not overlap. Says whether anything changed, in which case the next should follow soon. */
  async pass(): Promise<boolean> {
    const { store } = this.context;
    const observation = await this.observe();
    const before = store.state;
    // A dedicated node must not report daemons as foreign tasks.
    const tellsDaemons = this.dependsOnIdleness || this.context.spec.partition?.kind === 'dedicated';
    if (observation && tellsDaemons) await this.realTasks.classify(observation);
    this.advanceLeases(observation && this.realTasks.isBusy(observation));

    const realTasks = this.realTasks.in(observation);
    let changed = false;
    for (const feature of this.features) changed = (await feature.reconcile(observation)) || changed;
    if (observation) changed = (await this.live.reconcile(observation)) || changed;
    if (observation) await this.drainWatch.reconcile(observation, realTasks.length > 0);
    await this.membership.reconcile(observation);
    await this.wayOut.reconcile({
      containerInstance: this.observation?.containerInstance,
      isObserved: observation !== undefined,
      realTasks: observation ? realTasks : await this.tasksByDocker(),
    });
    store.flush();

    if (observation) {
      const liveMemory = totalOf(this.live.statuses().map(({ held }) => toAmounts(held))).memory;
      const shared = sum(this.features.map(({ chargedToTasksMiB = 0 }) => chargedToTasksMiB));
      await this.enforcement.reconcile(this.reservable.memory - liveMemory + shared, realTasks.length > 0);
    }
    if (this.observation) {
      const status = this.status();
      this.metrics.report(status);
      const attributes = Object.assign(attributesOf(status), ...this.features.map((each) => each.attributes));
      await this.attributes.reconcile(this.observation.containerInstance, attributes);
    }
    return changed || store.state !== before;
  }

  status(): NodeStatus {
    const { spec, agent, hostSize, store, now } = this.context;
    const { retirement } = store.state;
    const { observation } = this;
    const live = this.live.statuses();
    const node = { registered: observation !== undefined, daemonRunning: this.membership.daemonRunning };
    const reservations = [...standingStatuses(spec.reservations, node), ...live];
    const problems = this.problems();
    const health = problems.length > 0 ? 'degraded' : 'ready';
    const status: NodeStatus = {
      capacity: spec.capacity,
      agent,
      state: retirement ? 'retiring' : health,
      observedAt: observation && formatTime(observation.at),
      observedAgeMs: observation && now() - observation.at,
      host: toFigures(hostSize),
      reservable: toFigures(this.reservable),
      reserved: toFigures(totalOf(reservations.map(({ held }) => toAmounts(held)))),
      tasks: this.realTasks.in(observation).length,
      keptBusy: live.some(({ placeholders }) => placeholders > 0),
      reservations,
      retirement: retirement && retirementStatus(retirement),
      taskMemoryCap: this.enforcement.cap,
      problems,
    };
    return Object.assign(status, ...this.features.map((feature) => feature.status));
  }

  private standstill(): string | undefined {
    if (this.context.store.state.retirement) return 'the node is retiring';
    return this.membership.awaitsDaemon ? 'the room is kept for the standing placeholder, which is missing' : undefined;
  }

  /** With the ECS agent long silent, as on many a node that is being retired, Docker still knows what runs. */
  private async tasksByDocker(): Promise<LocalTask[] | undefined> {
    const { store, containers, now } = this.context;
    if (!store.state.retirement || !this.silence || now() - this.silence.since < ASK_DOCKER_AFTER_MS) return undefined;
    const tasks = await containers.tasks().catch(() => undefined);
    return tasks && this.realTasks.in({ tasks });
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
    this.live.observe(this.observation);
    return this.observation;
  }

  private advanceLeases(busy: boolean | undefined): void {
    const { store, log } = this.context;
    store.remember(
      mapLive(store.state, (intent) => {
        const next = advanceLease(intent, momentOf(this.context), busy);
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
    if (this.silence && this.membership.hasJoined && now() - this.silence.since > STALE_AFTER_MS) {
      const message = `the ECS agent has not answered for ${formatDuration(now() - this.silence.since)}: ${this.silence.cause}`;
      own.push({ code: 'ecs-agent-silent', message });
    }
    const parts = [this.membership, this.live, this.drainWatch, this.wayOut, this.enforcement, this.attributes];
    return [...own, ...[...parts, ...this.features].flatMap(({ problems }) => problems)];
  }
}
