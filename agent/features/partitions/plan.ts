import { familyEndingOf } from '../../../lib/model/features/partitions/spec';
import type { PartitionStatus } from '../../../lib/model/features/partitions/status';
import type { PartitionRequest } from '../../../lib/model/features/partitions/verbs';
import { type Amounts, formatTime, InputError, MIN_MEMORY_MIB } from '../../../lib/model/quantities';
import type { ModuleState } from '../../core/modules/module-state';
import type { LocalTask } from '../../core/node/ports';
import type { Claim } from '../../core/state/state';
import type { Moment } from '../../platform/time';

/*
 * A loan is a claim of the least size, whose placeholder keeps the instance from scale-in.
 * So it is ordered, leased, recovered and let go like any other, and the state needs nothing more.
 */

/** Keeps a status well inside Run Command's limit on output. */
const MAX_NAMED_TASKS = 10;

export interface Loan {
  readonly partition: string;
  readonly claim: Claim;
}

/** There are two only if a lost state was recovered from placeholders after a new loan; the newer counts. */
export function loanOf(state: ModuleState): Loan | undefined {
  const loans = [...state.liveClaims].map(([partition, claim]) => ({ partition, claim }));
  return loans.sort((a, b) => b.claim.issuedAt - a.claim.issuedAt)[0];
}

/** Throws an `InputError` to refuse. */
export function decideLoan(state: ModuleState, request: PartitionRequest, reservable: Amounts, now: Moment) {
  const { name, issuedAt, forMs } = request;
  if (request.action === 'release') return state.decideClaim({ verb: 'release', name, issuedAt }, reservable, now);

  const other = loanOf(state);
  // A lease that has run out since the last pass is ended by the next.
  if (other && other.partition !== request.name && now.wall < (other.claim.expiresAt ?? Number.POSITIVE_INFINITY)) {
    const lent = `the node is lent to partition "${other.partition}" until ${endOf(other.claim)}`;
    throw new InputError(`${lent}; release it first, or use another instance`);
  }
  return state.decideClaim({ verb: 'reserve', name, memory: MIN_MEMORY_MIB, cpu: 0, forMs, issuedAt }, reservable, now);
}

export function endOf({ expiresAt }: Claim): string {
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
