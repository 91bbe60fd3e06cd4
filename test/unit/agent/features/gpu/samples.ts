import type { GpuSample } from '../../../../../agent/features/gpu/smi-output';

/** The GPUs are those of `xidLine`. */
export function sampleOf(count: number, changes: Partial<GpuSample> = {}): GpuSample {
  const working = Array.from({ length: count }, (_, index) => `0000:${(0x9b + index).toString(16)}:00`);
  return { listed: count, working, reportsFabric: false, faults: [], warnings: [], ...changes };
}

export const failedSample = (code: string) =>
  sampleOf(0, { faults: [{ code, message: `it is ${code}`, fatal: true }] });
