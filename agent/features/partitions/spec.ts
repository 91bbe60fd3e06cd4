import * as z from 'zod/mini';
import type { PartitionsSpecPart } from '../../../lib/model/features/partitions';
import type { PartitionSpec } from '../../../lib/model/features/partitions/spec';
import { schemaFor } from '../../../lib/model/schema-for';

const PartitionSpecSchema = schemaFor<PartitionSpec>()(
  z.union([z.object({ kind: z.literal('dedicated'), name: z.string() }), z.object({ kind: z.literal('lendable') })]),
);

export const PartitionsSpecPartSchema = schemaFor<PartitionsSpecPart>()(
  z.object({ partition: z.optional(PartitionSpecSchema) }),
);
