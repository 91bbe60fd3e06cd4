import type { GpuStatusPart } from '../../../lib/model/features/gpu';
import type { MetricValues } from '../../../lib/model/metrics';
import type { CoreStatus } from '../../../lib/model/protocol';

/** Counts a fault each time that the GPUs stop being healthy. */
export function gpuMetrics(): (status: CoreStatus & GpuStatusPart) => MetricValues {
  let isFaulty = false;
  return ({ gpu }) => {
    const wasFaulty = isFaulty;
    isFaulty = gpu !== undefined && gpu.state !== 'healthy';
    return isFaulty && !wasFaulty ? { gpuFaults: 1 } : {};
  };
}
