import { claimName, nameOwnedBy } from '../../claims';
import { checkName } from '../../names';
import { InputError } from '../../quantities';

export const PARTITION_ATTRIBUTE = 'hpc.partition';
/** The cost tag of a partition's instances and tasks. */
export const PARTITION_TAG = 'hpc.partition';
/** The attribute's value on an instance that is lent to nobody. */
export const SHARED = 'shared';

/** The partitions' part of a node's spec. */
export type PartitionSpec = { readonly kind: 'dedicated'; readonly name: string } | { readonly kind: 'lendable' };

export interface PartitionStatus {
  readonly name: string;
  readonly kind: 'dedicated' | 'lent';
  /** `assigning` until ECS has the attribute and a placeholder keeps the instance from scale-in. */
  readonly state: 'assigning' | 'active';
  readonly issuedAt?: string;
  readonly expiresAt?: string;
  /** How many tasks are not the partition's. Those of DAEMON services do not count. */
  readonly foreignTaskCount: number;
  /** The first few of them. */
  readonly foreignTasks: readonly { readonly taskId: string; readonly family: string }[];
}

export function checkPartitionName(name: string): string {
  if (name.toLowerCase() !== SHARED) return checkName('partition', name);
  throw new InputError(`partition "${name}" is the name for instances in no partition; choose another`);
}

/** What an instance registers with. It is not among the fixed attributes, which the DAEMON service is bound to. */
export function partitionAttributes(spec: PartitionSpec | undefined): Record<string, string> {
  return spec ? { [PARTITION_ATTRIBUTE]: spec.kind === 'dedicated' ? spec.name : SHARED } : {};
}

/** For a task on a capacity that lends. Instances from before it did have no attribute, and are shared. */
export function partitionConstraint(partition: string | undefined): string {
  const subject = `attribute:${PARTITION_ATTRIBUTE}`;
  return partition === undefined ? `${subject} == ${SHARED} or ${subject} !exists` : `${subject} == ${partition}`;
}

/** How the families of a partition's tasks end. A node sees a task's family without asking AWS. */
export function familyEndingOf(partition: string): string {
  return `_partition_${partition.replaceAll('.', '_')}`;
}

const OWNER = 'partition';

/** The claim that a loan is. */
export const loanNameOf = (partition: string) => claimName({ owner: OWNER, name: partition });
export const partitionOfLoan = (claim: string) => nameOwnedBy(OWNER, claim);

/** What a person should know of an instance's partition. */
export function partitionSentences(status: PartitionStatus | undefined): string[] {
  if (!status) return [];
  const { name, kind, state, expiresAt, foreignTaskCount, foreignTasks } = status;
  // The CLI shows this for a later agent too.
  if (!['dedicated', 'lent'].includes(kind) || !['assigning', 'active'].includes(state)) {
    return [`In partition "${name}": ${kind}, ${state}.`];
  }
  const loan = `${state === 'active' ? 'Lent' : 'Being lent'} to partition "${name}" until ${expiresAt ?? 'released'}.`;
  const named = foreignTasks.map(({ family, taskId }) => `${family} (${taskId})`);
  if (foreignTaskCount > named.length) named.push(`${foreignTaskCount - named.length} more`);
  const how = kind === 'lent' ? 'started before the loan or with no constraint' : 'placed by a launch type or by name';
  return [
    kind === 'lent' ? loan : `Dedicated to partition "${name}".`,
    ...(named.length > 0 ? [`Tasks from outside the partition, ${how}: ${named.join(', ')}.`] : []),
  ];
}
