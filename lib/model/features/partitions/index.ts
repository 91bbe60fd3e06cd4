import type { FeatureModel } from '../../feature';
import { PARTITION_ATTRIBUTE, type PartitionSpec } from './spec';
import type { PartitionStatus } from './status';
import { PARTITION_VERBS } from './verbs';

export interface PartitionsSpecPart {
  /** Absent where the capacity is neither dedicated nor lends instances. */
  readonly partition?: PartitionSpec;
}

/** Also part of the reply to `partition`, refusals included. */
export interface PartitionsStatusPart {
  /** Absent while the node is in no partition. */
  readonly partition?: PartitionStatus;
}

export const PARTITIONS_MODEL: FeatureModel<PartitionsSpecPart> = {
  verbs: PARTITION_VERBS,
  attributeNames: ({ partition }) => (partition ? [PARTITION_ATTRIBUTE] : []),
  omissions: { 'partition.foreignTasks': 'tasks from outside the partition' },
};
