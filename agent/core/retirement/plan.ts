import type { RetirementStatus } from '../../../lib/model/protocol';
import type { Clock } from '../../platform/clock';
import { showTime } from '../../platform/time';
import { STALE_READS_MS } from '../leaving/budget-plan';
import type { Retirement, State } from '../state/state';

/** A task that ECS placed just before DRAINING needs a moment to reach the node. */
const SETTLE_MS = 5000;
/** This long after its deadline and its drain, the node goes though its tasks or placeholders will not stop. */
const OVERDUE_MS = 5 * 60_000;

/** For a retirement that never stops a task. Earlier releases need a deadline, and can store and print this one. */
export const NO_DEADLINE = Date.UTC(9999, 0);

export type RetirementStep = 'wait' | 'drain' | 'stop-tasks' | 'let-go' | 'terminate';

export interface RetirementView {
  readonly now: number;
  /** The number of user tasks, if either the ECS agent or Docker could tell. */
  readonly tasks?: number;
  /** When they were counted, if not just now. The drain runs beside the pass, so it may have come since. */
  readonly countedAt?: number;
  /** When tasks were last told to stop. */
  readonly stoppedTasksAt?: number;
  /** Whether the container instance's ARN is known. Without its ECS agent an instance is given no task anyway. */
  readonly canDrain: boolean;
  /** Whether it holds placeholders that it is able to stop. */
  readonly holdsPlaceholders: boolean;
}

/** A node that has work, or may have, is terminated only once it has been drained and its deadline has passed. */
export function nextRetirementStep(retirement: Retirement, view: RetirementView): RetirementStep {
  const { now, tasks, countedAt = now, stoppedTasksAt = 0 } = view;
  const { deadline, drainedAt, handedOver } = retirement;
  // A time in the future is from an earlier boot, whose clock was set ahead.
  const drainTime = drainedAt !== undefined && drainedAt <= now ? drainedAt : 0;
  const isOpenEnded = deadline >= NO_DEADLINE;
  // With no deadline there is no hurry, and a task that is slow to arrive is waited for too.
  const settledAt = Math.max(drainTime, stoppedTasksAt) + (isOpenEnded ? STALE_READS_MS : SETTLE_MS);
  const isOverdue = isOpenEnded
    ? drainedAt !== undefined && tasks === 0 && countedAt >= drainTime + OVERDUE_MS
    : now >= Math.max(deadline, drainTime) + OVERDUE_MS;
  // The other steps go on after this one, since managed draining waits up to 48 hours for any standalone task.
  if (!handedOver && isOverdue && (drainedAt !== undefined || tasks === 0)) return 'terminate';
  if (drainedAt === undefined && view.canDrain) return 'drain';
  if (tasks === undefined || countedAt < settledAt) return 'wait';
  if (tasks > 0) return now < deadline ? 'wait' : 'stop-tasks';
  if (view.holdsPlaceholders) return 'let-go';
  return handedOver ? 'wait' : 'terminate';
}

/** A node that is already retiring keeps its reason and its replacement, and its deadline can only come closer. */
export function withRetirement(state: State, asked: Retirement): State {
  const current = state.retirement ?? asked;
  return {
    ...state,
    retirement: {
      ...current,
      replace: current.replace || asked.replace,
      deadline: Math.min(current.deadline, asked.deadline),
    },
  };
}

export function retirementStatus(
  { reason, deadline, replace, drainedAt, handedOver }: Retirement,
  clock: Clock,
): RetirementStatus {
  const phase = drainedAt === undefined ? 'requested' : 'draining';
  const openEnded = deadline >= NO_DEADLINE || undefined;
  return { reason, deadline: showTime(clock, deadline), openEnded, replace, phase: handedOver ? 'terminating' : phase };
}
