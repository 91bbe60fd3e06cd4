import { checkName } from '../../names';
import { InputError } from '../../quantities';

export const PARTITION_ATTRIBUTE = 'hpc.partition';
/** The cost tag of a partition's instances and tasks. */
export const PARTITION_TAG = 'hpc.partition';
/** The attribute's value on an instance that is lent to nobody. */
export const SHARED = 'shared';

/** The partitions' part of a node's spec. */
export type PartitionSpec = { readonly kind: 'dedicated'; readonly name: string } | { readonly kind: 'lendable' };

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

/** A loan to a partition is stored as a claim with this owner. */
export const PARTITION_CLAIM_OWNER = 'partition';
