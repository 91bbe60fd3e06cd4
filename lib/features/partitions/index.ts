import type { PartitionsSpecPart } from '../../model/features/partitions';
import { PARTITION_VERBS } from '../../model/features/partitions/verbs';
import type { FeatureContext, NodeFeature } from '../../node/feature';
import { readPartitionSpec } from './partitions';

/** Dedicates the instances to a partition, or lets operators lend them to one. */
export function partitionsFeature({ props }: FeatureContext): NodeFeature<PartitionsSpecPart> {
  const partition = readPartitionSpec(props);
  return { spec: () => ({ partition }), verbs: PARTITION_VERBS, hasDocuments: () => partition?.kind === 'lendable' };
}
