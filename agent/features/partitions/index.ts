import type { PartitionsSpecPart } from '../../../lib/model/features/partitions';
import { PARTITION_CLAIM_OWNER, partitionAttributes } from '../../../lib/model/features/partitions/spec';
import type { Module } from '../../core/modules/module';
import { Partition } from './reconciler';
import { PartitionsSpecPartSchema } from './spec';
import { partitionHandlers } from './submit';

export const PARTITIONS: Module<PartitionsSpecPart> = {
  name: PARTITION_CLAIM_OWNER,
  spec: PartitionsSpecPartSchema,
  initialAttributes: ({ partition }) => partitionAttributes(partition),
  start: (ports) => ({ part: ports.spec.partition && new Partition(ports), handlers: partitionHandlers(ports) }),
};
