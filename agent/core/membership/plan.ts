import { formatDuration } from '../../../lib/model/quantities';
import type { CoreSpec } from '../../../lib/model/spec';
import type { MembershipRecord } from './record';

/* Whether a node leaves by itself. When in doubt, it stays. How it leaves is in `retirement/plan.ts`. */

/**
 * ECS replaces a standing placeholder that died within seconds, unless it is down itself or the instance is draining.
 * So it must answer that the instance is active twice, this long after the loss and then again, before the node retires.
 */
const FIRST_CHECK_MS = 60_000;
const SECOND_CHECK_MS = 4 * 60_000;
const WHILE_DRAINING_MS = 30 * 60_000;

type Policy = Pick<CoreSpec, 'startupTimeoutMs' | 'onStartupFailure' | 'drainTimeoutMs'>;

export interface Verdict {
  readonly failure?: MembershipRecord['failure'];
  /** Tasks may run until the deadline. */
  readonly retire?: { readonly reason: string; readonly deadline: number };
}

const STAY: Verdict = {};

/** Something wrong with the machine, which a feature has found. */
export interface Fault {
  readonly reason: string;
  readonly deadline: number;
  /** On a node that has not joined, any fault is a failed start-up, except that `report` applies once it has registered. */
  readonly onceJoined: 'retire' | 'report' | 'fail-startup';
}

/** The standing placeholder is missing from a node that had joined. */
export interface Absence {
  readonly nextCheckAt: number;
  /** How many times in a row ECS has since answered that the instance is active. */
  readonly activeAnswers: number;
}

export function judgeFault({ reason, deadline, onceJoined }: Fault, record: MembershipRecord, policy: Policy): Verdict {
  if (onceJoined === 'report' && (record.joined || record.containerInstance)) return STAY;
  if (record.joined && onceJoined === 'retire') return { retire: { reason, deadline } };
  // It may have joined unseen, and then the ECS agent's next answer tells.
  if (!record.joined && !record.isComplete && !record.containerInstance) return STAY;
  return failedStartup({ cause: reason, isFinal: onceJoined !== 'fail-startup' }, deadline, policy);
}

export function isLate({ joined, failure, joiningSince }: MembershipRecord, policy: Policy, now: number): boolean {
  return !joined && !failure && now - joiningSince >= policy.startupTimeoutMs;
}

/** What could be found out about a node that is late. */
export interface Evidence {
  /** Users' tasks, if the ECS agent or Docker could tell. */
  readonly tasks?: number;
  /** ECS's answer, which is asked for only if the ECS agent answers too, or Docker shows no task. */
  readonly isDraining?: boolean;
}

export function judgeLateness(record: MembershipRecord, evidence: Evidence, policy: Policy, now: number): Verdict {
  if (!isLate(record, policy, now)) return STAY;
  const fail = (what: string) => {
    const cause = `${what} within ${formatDuration(policy.startupTimeoutMs)}`;
    return failedStartup({ cause, isFinal: false }, now + policy.drainTimeoutMs, policy);
  };
  if (!record.containerInstance) {
    // Tasks show that it did register, though we never saw it.
    const neverRegistered = record.isComplete && evidence.tasks === 0;
    return neverRegistered ? fail('the ECS agent did not register (see /var/log/ecs)') : STAY;
  }
  // A node that was drained and then rebooted gets no standing placeholder until it is active again.
  return evidence.isDraining === false ? fail("the DAEMON service's placeholder did not start") : STAY;
}

function failedStartup(failure: NonNullable<Verdict['failure']>, deadline: number, policy: Policy): Verdict {
  return { failure, retire: policy.onStartupFailure === 'replace' ? { reason: failure.cause, deadline } : undefined };
}

export const absenceFrom = (now: number): Absence => ({ nextCheckAt: now + FIRST_CHECK_MS, activeAnswers: 0 });

/** ECS stops DAEMON services' tasks on a draining instance. One that an operator drained is theirs to keep. */
export function afterAnswer({ activeAnswers }: Absence, isDraining: boolean, now: number): Absence {
  return isDraining
    ? { nextCheckAt: now + WHILE_DRAINING_MS, activeAnswers: 0 }
    : { nextCheckAt: now + SECOND_CHECK_MS, activeAnswers: activeAnswers + 1 };
}

export function judgeAbsence({ activeAnswers }: Absence, policy: Policy, now: number): Verdict {
  const reason = 'its standing placeholder is gone, as after a deploy that resizes it';
  return activeAnswers < 2 ? STAY : { retire: { reason, deadline: now + policy.drainTimeoutMs } };
}
