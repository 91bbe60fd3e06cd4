import * as z from 'zod';
import { type GpuStatus, gpuSummary } from '../../lib/model/features/gpu/status';
import { openEnum } from './other-releases';
import type { Cell, Tint } from './output/style';

const problem = z.looseObject({ code: z.string(), message: z.string() });

export const gpuStatusSchema = z.looseObject({
  state: openEnum<GpuStatus['state']>(),
  expected: z.number(),
  found: z.number(),
  checkedAt: z.string().optional(),
  registered: z.number().optional(),
  fault: problem.optional(),
  warnings: z.array(problem),
});

const TINTS: Record<GpuStatus['state'], Tint> = { healthy: 'green', degraded: 'yellow', failed: 'red' };

export function gpuCell(gpu: GpuStatus | undefined): Cell {
  return gpu ? { text: gpuSummary(gpu), tint: TINTS[gpu.state] ?? 'yellow' } : '-';
}

/** Faults are among the node's problems already. */
export function gpuNotes(gpu: GpuStatus | undefined): string[] {
  return (gpu?.warnings ?? []).map(({ code, message }) => `GPU warning ${code}: ${message}`);
}
