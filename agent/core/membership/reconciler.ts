import { STARTUP_FAILURE_PREFIX } from '../../../lib/model/metrics';
import { placeholderKind } from '../../../lib/model/placeholders';
import type { Problem } from '../../../lib/model/protocol';
import { standingHolders } from '../../../lib/model/spec';
import { describeError } from '../../platform/errors';
import { Retrier } from '../../platform/retrier';
import type { NodeContext, Observation } from '../node/ports';
import type { Retirer } from '../retirement/reconciler';
import { type Fault, isLate, judgeFault, judgeLateness, type Verdict } from './plan';
import type { MembershipRecord } from './record';

/** In a warm pool the ECS agent looks this often whether the instance has gone into service. */
const WARM_POOL_POLL_MS = 60_000;

/** Sees that the node joins the cluster, registered and with its standing placeholder, or holding that room itself. */
export class Membership {
  record: MembershipRecord;
  private readonly needsStanding: boolean;
  private readonly looking: Retrier;
  /** Whether this daemon has seen ECS place the DAEMON service's placeholder, whatever came of it. */
  private wasStandingPlaced = false;

  constructor(
    private readonly context: NodeContext,
    private readonly retirer: Pick<Retirer, 'begin'>,
  ) {
    const { launched, store, bootId, membershipRecord, gateWasOpen, now } = context;
    this.needsStanding = standingHolders(launched.reservations).daemon !== undefined;
    this.looking = new Retrier(context, 'look for DRAINING');
    this.record = membershipRecord.read() ?? { joiningSince: now(), isComplete: !gateWasOpen };
    this.update({
      joined: this.record.joined || store.state.joinedBoot === bootId,
      // On a kept node, an operator may run the boot again much later.
      joiningSince: gateWasOpen ? this.record.joiningSince : now(),
    });
  }

  /** Whether the node is known not to have joined, and has time left or has been given up. */
  get isJoining(): boolean {
    const { joined, isComplete } = this.record;
    return !joined && isComplete && !isLate(this.record, this.context.spec, this.context.now());
  }

  /** Whether it has joined in this boot or an earlier one, or has lost the records that would tell. */
  get mayHaveJoined(): boolean {
    const { joinedBoot, damage } = this.context.store.state;
    return this.record.joined === true || !this.record.isComplete || joinedBoot !== undefined || damage !== undefined;
  }

  get problems(): Problem[] {
    const { failure, joined } = this.record;
    // A node that was only late is well once it has joined. Any other failure has a feature that reports it.
    if (failure && !joined) return [{ code: 'startup-failed', message: failure.cause }];
    return joined ? [] : this.looking.problems;
  }

  observe({ containerInstance, tasks }: Observation): void {
    const { spec, store, bootId, log } = this.context;
    const standing = tasks.filter(({ family }) => placeholderKind(spec.placeholder, family) === 'standing');
    const isStandingRunning = standing.some(({ phase }) => phase === 'running');
    this.wasStandingPlaced ||= standing.length > 0;
    if (containerInstance !== this.record.containerInstance) this.update({ containerInstance });
    if (this.needsStanding && !isStandingRunning && !store.state.standing?.takenOver) return;
    if (this.record.failure?.isFinal) return;
    // An earlier release, which a rollback may bring back, looks only in the state.
    if (store.state.joinedBoot !== bootId) store.remember({ ...store.state, joinedBoot: bootId });
    if (this.record.joined) return;
    this.update({ joined: true });
    log.info('the node has joined');
  }

  /** The daemon was up while the boot still waited, and that time is not taken from ECS's. */
  beginJoining(): void {
    this.update({ joiningSince: this.context.now() });
  }

  /** Docker shows tasks, so the node has registered, though the ECS agent never told us. */
  noteUnseenRegistration(): void {
    this.update({ isComplete: false });
  }

  /** Acts at once, without waiting for a pass. Saying it again changes nothing. */
  reportFault(fault: Fault): void {
    this.obey(judgeFault(fault, this.record, this.context.spec));
  }

  /**
   * @param observation the current one, if the ECS agent answered in this pass
   * @param countTasks the number of users' tasks, if it can be told
   */
  async reconcile(observation: Observation | undefined, countTasks: () => Promise<number | undefined>): Promise<void> {
    if (this.context.store.state.retirement) return;
    if (!this.record.joined) await this.checkStartup(observation, countTasks);
  }

  private async checkStartup(observation: Observation | undefined, countTasks: () => Promise<number | undefined>) {
    const { spec, mayWaitInWarmPool, instance, ecs, now } = this.context;
    // If the metadata service cannot say, a warm instance is not worth losing.
    if (!this.record.containerInstance && mayWaitInWarmPool && (await instance.isWarmed().catch(() => true))) {
      this.update({ joiningSince: now() + WARM_POOL_POLL_MS });
    }
    if (!isLate(this.record, spec, now())) return;
    await this.looking.attempt(async () => {
      const tasks = await countTasks();
      const { containerInstance } = this.record;
      // A deploy during the boot leaves no service for the node's size. That is no fault, so a busy node stays.
      const isPassedOver = observation && tasks && !this.wasStandingPlaced;
      if (isPassedOver && this.record.isComplete) this.update({ isComplete: false });
      const isWorthAsking =
        containerInstance !== undefined && !this.mayHaveJoined && (observation !== undefined || tasks === 0);
      const isDraining = isWorthAsking ? await ecs.isDraining(containerInstance) : undefined;
      if (isDraining) this.update({ joiningSince: now() });
      this.obey(judgeLateness(this.record, { isDraining, tasks, mayHaveJoined: this.mayHaveJoined }, spec, now()));
    });
  }

  private obey({ failure, retire }: Verdict): void {
    const known = this.record.failure;
    if (failure && (!known || (failure.isFinal && !known.isFinal))) {
      this.update({ failure });
      this.context.log.warn(`${STARTUP_FAILURE_PREFIX} failed: ${failure.cause}`);
    }
    if (retire) this.retirer.begin(retire.reason, retire.deadline);
  }

  private update(change: Partial<MembershipRecord>): void {
    const { membershipRecord, log } = this.context;
    this.record = { ...this.record, ...change };
    try {
      membershipRecord.write(this.record);
    } catch (error) {
      log.warn(`cannot record how far the node has joined: ${describeError(error)}`);
    }
  }
}
