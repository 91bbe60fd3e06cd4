import { isDeepStrictEqual } from 'node:util';
import { placeholderKind } from '../../../../lib/model/placeholders';
import type { Problem } from '../../../../lib/model/protocol';
import type { Amounts } from '../../../../lib/model/quantities';
import { standingHolders } from '../../../../lib/model/spec';
import { Retrier } from '../../../platform/retrier';
import type { Membership } from '../../membership/reconciler';
import type { NodeContext, Observation } from '../../node/ports';
import type { PlaceholderImage } from '../../placeholder-image/builder';
import type { Standing } from '../../state/state';
import { isEnding } from '../slices';
import { DrainProbe } from './drain-probe';
import { DAEMON_PATIENCE_MS, type DaemonView, shouldTakeOver } from './takeover';

/** Watches the DAEMON service's placeholder, and knows whether the node can rely on it. */
export class DaemonPlaceholder {
  /** What the node was launched for. Absent if it needs none. */
  readonly size?: Amounts;
  readonly probe: DrainProbe;
  /** Whether ECS has placed it, though it may not run yet. */
  isPlaced = false;
  isRunning = false;
  private readonly isResized: boolean;
  private readonly recording: Retrier;
  private observedAt?: number;
  private notRunningSince?: number;
  /** The node stands in for a placeholder that has gone, and may yet return. */
  private isStandingIn = false;

  constructor(
    private readonly context: NodeContext,
    private readonly membership: Pick<Membership, 'record' | 'mayHaveJoined'>,
    private readonly image: Pick<PlaceholderImage, 'doubt'>,
  ) {
    this.size = standingHolders(context.launched.reservations).daemon;
    this.isResized = !isDeepStrictEqual(this.size, standingHolders(context.spec.reservations).daemon);
    this.probe = new DrainProbe(context);
    this.recording = new Retrier(context, 'record that the node holds its standing room itself');
  }

  get problems(): Problem[] {
    return [...this.probe.problems, ...this.recording.problems];
  }

  get isTakenOver(): boolean {
    return this.context.store.state.standing?.takenOver === true;
  }

  get isNeeded(): boolean {
    return this.size !== undefined && !this.isTakenOver;
  }

  /** Whether ECS has yet to place one that the node needs. */
  get isAwaited(): boolean {
    return this.isNeeded && this.observedAt !== undefined && !this.isPlaced;
  }

  /** Whether it is counted on to stay, or to come. */
  get isReliedOn(): boolean {
    return this.isNeeded && !this.isResized && !this.isStandingIn;
  }

  /** Once it is shed, ECS may give its room away before the node hears of that. */
  get holdsRoom(): boolean {
    return this.isRunning && !this.isTakenOver;
  }

  get isOverdue(): boolean {
    const { observedAt = 0, notRunningSince = observedAt } = this;
    return this.membership.mayHaveJoined && observedAt - notRunningSince >= DAEMON_PATIENCE_MS;
  }

  observe({ tasks, at }: Observation): void {
    const { placeholder } = this.context.spec;
    const own = tasks.filter((task) => placeholderKind(placeholder, task.family) === 'standing' && !isEnding(task));
    const wasRunning = this.isRunning;
    this.observedAt = at;
    this.isPlaced = own.length > 0;
    this.isRunning = own.some(({ phase }) => phase === 'running');
    this.notRunningSince = this.isRunning ? undefined : (this.notRunningSince ?? at);
    if (this.isRunning) this.isStandingIn = false;
    // After `docker image prune`, ECS's replacement for it could never start.
    if (wasRunning && !this.isRunning) this.image.doubt();
  }

  /**
   * Stands in for a placeholder that is missed, unless a drain explains that.
   *
   * @param awaitsActive whether to ask ECS about a drain in any case
   */
  async standInIfMissed(observation: Observation, awaitsActive: boolean): Promise<void> {
    const { isMissed } = this;
    if (isMissed || awaitsActive) await this.probe.askIfDue(observation);
    else this.probe.reset();
    if (isMissed) this.isStandingIn = !this.probe.isDraining;
  }

  /** @param standing the record to store with the takeover */
  async takeOverIfDue(node: Pick<DaemonView, 'isCovered' | 'isIdle'>, standing: Standing): Promise<void> {
    if (!this.isNeeded) return;
    const { isResized, isPlaced, probe } = this;
    if (!shouldTakeOver({ ...node, isResized, isPlaced, activeAnswers: probe.activeAnswers })) {
      return this.recording.reset();
    }
    const { store, log } = this.context;
    // On disk before ECS hears of it. Otherwise, after a restart, the node would rely on a placeholder that is going.
    await this.recording.attempt(() => {
      store.commit({ ...store.state, standing: { ...standing, takenOver: true } });
      log.info("the node holds the room of the DAEMON service's placeholder itself from now on");
    });
  }

  /** After a reboot it has time to come. On a node that has never joined, its absence is a failed start-up. */
  private get isMissed(): boolean {
    const { joined, isComplete } = this.membership.record;
    return this.isAwaited && !this.isResized && (joined || !isComplete || this.isOverdue);
  }
}
