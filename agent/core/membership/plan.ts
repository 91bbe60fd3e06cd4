import { formatDuration } from '../../../lib/model/quantities';
import type { CoreSpec } from '../../../lib/model/spec';
import type { MembershipRecord } from './record';

/* Whether a node leaves by itself. When in doubt, it stays. How it leaves is in `retirement/plan.ts`. */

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
  /** As in an earlier boot. Such a node holds its standing room itself, if it must. */
  readonly mayHaveJoined?: boolean;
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
  if (evidence.mayHaveJoined) return STAY;
  // A node that was drained and then rebooted gets no standing placeholder until it is active again.
  return evidence.isDraining === false ? fail("the DAEMON service's placeholder did not start") : STAY;
}

function failedStartup(failure: NonNullable<Verdict['failure']>, deadline: number, policy: Policy): Verdict {
  return { failure, retire: policy.onStartupFailure === 'replace' ? { reason: failure.cause, deadline } : undefined };
}
