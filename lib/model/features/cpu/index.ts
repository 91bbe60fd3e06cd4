import type { FeatureModel } from '../../feature';
import type { CpuSpec } from './spec';
import type { CpuStatus } from './status';

export interface CpuSpecPart {
  /** Without it, the node touches no cpuset. */
  readonly cpu?: CpuSpec;
}

export interface CpuStatusPart {
  /** On a node with CPU classes or system CPUs. */
  readonly cpus?: CpuStatus;
}

export const CPU_MODEL: FeatureModel<CpuSpecPart> = {
  omissions: { 'cpus.holders': 'containers with a CPU class', 'cpus.domains': 'NUMA nodes' },
};
