import type { CpuSpecPart } from '../../model/features/cpu';
import { SYSTEM_CPUS_RESERVATION } from '../../model/features/cpu/spec';
import { CPU_UNITS_PER_VCPU } from '../../model/quantities';
import type { FeatureContext, NodeFeature } from '../../node/feature';
import { CpuClasses } from './cpu-classes';
import { readSystemCpus } from './read-system-cpus';

export interface CpuFeature extends NodeFeature<CpuSpecPart> {
  readonly classes: CpuClasses;
}

/** Keeps cores for the system, and gives the containers of a CPU class cores of their own. */
export function cpuFeature({ scope, props, types }: FeatureContext): CpuFeature {
  const system = readSystemCpus(scope, props.systemCpus, types);
  const classes = new CpuClasses(scope, types, system?.count ?? 0);
  return {
    classes,
    // No spec where the feature is not used, so that its instances touch no cpuset.
    spec: () => ({ cpu: system || classes.specs.length > 0 ? { system, classes: classes.specs } : undefined }),
    reservations: () =>
      system
        ? [{ prop: 'systemCpus', name: SYSTEM_CPUS_RESERVATION, memory: 0, cpu: system.count * CPU_UNITS_PER_VCPU }]
        : [],
  };
}
