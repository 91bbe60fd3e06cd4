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
  // The attribute is there by now, and must say `shared` once no loan is left.
  follow: (_, wanted, before) =>
    before.partition && !wanted.partition ? { part: { partition: { kind: 'lendable' } }, lacks: [] } : undefined,
  start: (ports) => ({ part: ports.spec.partition && new Partition(ports), handlers: partitionHandlers(ports) }),
};
