import { formatIdList, type IdSet, idSet, parseIdList } from '../../../lib/model/cpu-set';
import type { CpuClassSpec, CpuSpec, SystemCpusSpec } from '../../../lib/model/features/cpu/spec';
import { type Allocation, allocate } from './allocator';
import { keepingOff } from './preferences';
import { type Core, cpuCount, cpusOf, type Topology, touches } from './topology';

/** The spec applied to the hardware. It is the same at every start of the agent. */
export interface CoreLayout {
  readonly topology: Topology;
  readonly classes: ReadonlyMap<string, CpuClassSpec>;
  /** Every CPU that some class names in `preferCpus`. */
  readonly listed: IdSet;
  readonly system: Allocation;
  /** The cores that tasks may run on. There is always one. */
  readonly usable: readonly Core[];
}

export function layOutCores(topology: Topology, spec: CpuSpec): CoreLayout {
  const listed = idSet(spec.classes.flatMap(({ preferCpus = '' }) => parseIdList(preferCpus)));
  const system = spec.system ? systemCores(topology, spec.system, listed) : { cores: [], unmet: [] };
  return {
    topology,
    classes: new Map(spec.classes.map((cpuClass) => [cpuClass.name, cpuClass])),
    listed,
    system,
    usable: topology.cores.filter((core) => !system.cores.includes(core)),
  };
}

function systemCores(topology: Topology, { count, list }: SystemCpusSpec, listed: IdSet): Allocation {
  // Spread over the NUMA nodes, so that each keeps as many cores for the jobs on its GPUs.
  const request = { count, preferences: keepingOff(listed), spread: true, leaveOneCore: true };
  const cores = list
    ? topology.cores.filter(touches(parseIdList(list)))
    : allocate(topology, topology.cores, request).cores;
  if (cores.length === 0 || cores.length === topology.cores.length) {
    const online = formatIdList(cpusOf(topology.cores));
    return {
      cores: [],
      unmet: [`systemCpus (${list ?? count}) does not fit this machine's CPUs (${online}), so none is kept from tasks`],
    };
  }
  const found = cpuCount(cores);
  const mismatch = `systemCpus comes to ${found} CPUs in whole cores here, but ${count} are reserved from ECS`;
  return { cores, unmet: found === count ? [] : [mismatch] };
}
