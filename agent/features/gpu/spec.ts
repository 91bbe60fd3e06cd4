import * as z from 'zod/mini';
import type { GpuSpec } from '../../../lib/model/features/gpu/spec';
import { openEnum } from '../../platform/stored-file';

export const GpuSpecSchema: z.ZodMiniType<GpuSpec> = z.object({
  counts: z.record(z.string(), z.int()),
  otherCount: z.optional(z.int()),
  attempts: z.int(),
  intervalMs: z.number(),
  onMissing: openEnum(['wait', 'continue']),
  onFault: openEnum(['retire', 'report']),
  faultDrainMs: z.number(),
  checkIntervalMs: z.number(),
  additionalFatalXids: z.optional(z.array(z.int())),
  ignoredXids: z.optional(z.array(z.int())),
});
