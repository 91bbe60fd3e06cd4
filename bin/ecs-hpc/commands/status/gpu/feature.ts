import * as z from 'zod';
import { GPU_ATTRIBUTE, type GpuStatus, gpuSummary } from '../../../../../lib/model/features/gpu/status';
import { schemaFor } from '../../../../../lib/model/schema-for';
import { openEnum } from '../../../fleet/replies/other-releases';
import type { Tint } from '../../../output/style';
import type { CliFeature } from '../../cli';

const problem = z.looseObject({ code: z.string(), message: z.string() });

const gpuStatusSchema = schemaFor<GpuStatus>()(
  z.looseObject({
    state: openEnum<GpuStatus['state']>(),
    expected: z.number(),
    found: z.number(),
    checkedAt: z.string().optional(),
    registered: z.number().optional(),
    fault: problem.optional(),
    warnings: z.array(problem),
  }),
);

const TINTS: Record<GpuStatus['state'], Tint> = { healthy: 'green', degraded: 'yellow', failed: 'red' };

export const GPU_FEATURE = {
  statusFields: { gpu: gpuStatusSchema.optional() },
  status: {
    column: { head: 'GPUS', cell: ({ gpu }) => gpu && { text: gpuSummary(gpu), tint: TINTS[gpu.state] ?? 'yellow' } },
    // Faults are among the node's problems already.
    warnings: ({ gpu }) => (gpu?.warnings ?? []).map(({ code, message }) => `GPU warning ${code}: ${message}`),
    showsFailure: (attributes) => attributes[GPU_ATTRIBUTE]?.startsWith('failed') ?? false,
  },
} satisfies CliFeature;
