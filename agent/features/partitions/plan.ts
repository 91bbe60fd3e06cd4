import { familyEndingOf, loanNameOf, partitionOfLoan } from '../../../lib/model/features/partitions/spec';
import type { PartitionStatus } from '../../../lib/model/features/partitions/status';
import type { PartitionRequest } from '../../../lib/model/features/partitions/verbs';
import { type Amounts, formatTime, MIN_MEMORY_MIB } from '../../../lib/model/quantities';
import { type Decision, decide, isLive } from '../../core/claims/intents';
import type { LocalTask } from '../../core/node/ports';
import type { Intent, State } from '../../core/state/state';
import type { Moment } from '../../platform/time';

/*
 * A loan is a live reservation of the least size, whose placeholder keeps the instance from scale-in.
 * So it is ordered, leased, recovered and let go like any other, and the state needs nothing more.
 */

/** Keeps a status well inside Run Command's limit on output. */
const MAX_NAMED_TASKS = 10;

export interface Loan {
  readonly partition: string;
  readonly intent: Intent;
}

/** There are two only if a lost state was recovered from placeholders after a new loan; the newer counts. */
export function loanOf(state: State): Loan | undefined {
  const loans = state.intents.filter(isLive).flatMap((intent) => {
    const partition = partitionOfLoan(intent.name);
    return partition === undefined ? [] : [{ partition, intent }];
  });
  return loans.sort((a, b) => b.intent.issuedAt - a.intent.issuedAt)[0];
}

export function decideLoan(state: State, request: PartitionRequest, reservable: Amounts, now: Moment): Decision {
  const { issuedAt, forMs } = request;
  const name = loanNameOf(request.name);
  const limits = { standingNames: [], reservable };
  if (request.action === 'release') return decide(state, { verb: 'release', name, issuedAt }, limits, now);

  const other = loanOf(state);
  // A lease that has run out since the last pass is ended by the next.
  if (other && other.partition !== request.name && now.wall < (other.intent.expiresAt ?? Number.POSITIVE_INFINITY)) {
    const lent = `the node is lent to partition "${other.partition}" until ${endOf(other.intent)}`;
    return { refusal: `${lent}; release it first, or use another instance` };
  }
  return decide(state, { verb: 'reserve', name, memory: MIN_MEMORY_MIB, cpu: 0, forMs, issuedAt }, limits, now);
}

export function endOf({ expiresAt }: Intent): string {
  return expiresAt === undefined ? 'released' : formatTime(expiresAt);
}

export function foreignTo(
  partition: string,
  tasks: readonly LocalTask[],
): Pick<PartitionStatus, 'foreignTaskCount' | 'foreignTasks'> {
  const foreign = tasks.filter(({ family }) => !family.endsWith(familyEndingOf(partition)));
  return {
    foreignTaskCount: foreign.length,
    foreignTasks: foreign
      .slice(0, MAX_NAMED_TASKS)
      .map(({ arn, family }) => ({ taskId: arn.slice(arn.lastIndexOf('/') + 1), family })),
  };
}
