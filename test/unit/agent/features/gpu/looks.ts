import type { Look } from '../../../../../agent/features/gpu/smi-output';

/** The GPUs are those of `xidLine`. */
export function lookAt(count: number, changes: Partial<Look> = {}): Look {
  const working = Array.from({ length: count }, (_, index) => `0000:${(0x9b + index).toString(16)}:00`);
  return { listed: count, working, reportsFabric: false, faults: [], warnings: [], ...changes };
}

export const failedLook = (code: string) => lookAt(0, { faults: [{ code, message: `it is ${code}`, fatal: true }] });
