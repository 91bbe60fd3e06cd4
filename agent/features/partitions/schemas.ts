import * as z from 'zod/mini';
import type { PartitionSpec } from '../../../lib/model/features/partitions/spec';

export const PartitionSpecSchema: z.ZodMiniType<PartitionSpec> = z.union([
  z.object({ kind: z.literal('dedicated'), name: z.string() }),
  z.object({ kind: z.literal('lendable') }),
]);
