import type { FeatureModel } from '../../feature';
import { GPU_ATTRIBUTE, type GpuSpec, type GpuStatus } from './gpu';

export interface GpuSpecPart {
  readonly gpu?: GpuSpec;
}

export interface GpuStatusPart {
  /** On instances with NVIDIA GPUs. */
  readonly gpu?: GpuStatus;
}

export const GPU_MODEL: FeatureModel<GpuSpecPart> = {
  attributeNames: ({ gpu }) => (gpu ? [GPU_ATTRIBUTE] : []),
  omissions: { 'gpu.warnings': 'GPU warnings' },
};
