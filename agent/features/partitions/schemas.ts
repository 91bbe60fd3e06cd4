import * as z from 'zod/mini';
import { NAME_PATTERN } from '../../../lib/model/names';
import { type PartitionSpec, SHARED } from '../../../lib/model/features/partitions/partitions';
import { MAX_DURATION_MS } from '../../../lib/model/quantities';
import { IssuedAt } from '../../core/control/issued-at';

export const PartitionSpecSchema: z.ZodMiniType<PartitionSpec> = z.union([
  z.object({ kind: z.literal('dedicated'), name: z.string() }),
  z.object({ kind: z.literal('lendable') }),
]);

export const PartitionRequestSchema = z.object({
  verb: z.literal('partition'),
  action: z.enum(['assign', 'release']),
  name: z.string().check(
    z.regex(new RegExp(NAME_PATTERN)),
    z.refine((name) => name.toLowerCase() !== SHARED),
  ),
  forMs: z.optional(z.int().check(z.gte(1), z.lte(MAX_DURATION_MS))),
  issuedAt: IssuedAt,
  dryRun: z.optional(z.boolean()),
});
