import type { GpuSpecPart } from '../../model/features/gpu';
import type { FeatureContext, NodeFeature } from '../../node/feature';
import { readGpuSpec } from './gpu-spec';

/** Keeps an instance out of the cluster until it has its NVIDIA GPUs, and watches them afterwards. */
export function gpuFeature({ scope, props, types, timeouts }: FeatureContext): NodeFeature<GpuSpecPart> {
  const gpu = readGpuSpec(scope, props, types, timeouts);
  return { spec: () => ({ gpu }), ecsDropIns: gpu ? ['ecs-gpu.conf'] : [] };
}
