import { type IdSet, parseIdList } from '../../../lib/model/cpu-set';
import type { CpuClassSpec } from '../../../lib/model/features/cpu/spec';
import { CPU_UNITS_PER_VCPU, quote, sum } from '../../../lib/model/quantities';
import { allocate, type Preference } from './allocator';
import type { CoreLayout } from './core-layout';
import { preferencesOf } from './preferences';
import { type Core, cpuCount, cpusOf, memoryNodesOf, nodesOf, touches } from './topology';

/** A container of a task that runs, or is about to. */
export interface TaskContainer {
  readonly id: string;
  readonly task: string;
  readonly cpuClass?: string;
  /** Its `cpu` in whole CPUs, rounded up. 0 if it has none. */
  readonly count: number;
  /** Its `cpu` as ECS counts it. */
  readonly cpuUnits?: number;
  /** Whether it has run long enough to hold much memory, which binding to a NUMA node would have to move. */
  readonly isLongRunning?: boolean;
  /** The UUIDs of the GPUs that ECS gave it. */
  readonly gpus: readonly string[];
  /** The CPUs that Docker has on record for it, as a list. Empty means all. */
  readonly cpus: string;
}

/** The cores that one container holds until it ends. */
export interface Assignment {
  readonly id: string;
  readonly held: IdSet;
  /** Fewer than `held` where hyperthreads are hidden. */
  readonly cpus: IdSet;
  /** Where its memory is bound. */
  readonly mems?: IdSet;
  readonly unmet: readonly string[];
}

export interface Locations {
  addressOfGpu(uuid: string): string | undefined;
  nodesOfPool(name: string): IdSet;
}

export interface CpuPlan {
  /** The oldest first. */
  readonly assignments: readonly Assignment[];
  /** Why each container that has a class and no assignment runs on the shared CPUs. */
  readonly refusals: ReadonlyMap<string, readonly string[]>;
  /** Never empty. */
  readonly shared: IdSet;
  /** Set only when no core is free: the assignment whose cores then serve as the shared ones too. */
  readonly lender?: Assignment;
}

/**
 * Keeps the assignments of the containers that are still there, and gives cores to those that lack them.
 *
 * @param containers the oldest first
 */
export function planCpus(
  layout: CoreLayout,
  containers: readonly TaskContainer[],
  earlier: readonly Assignment[],
  locations: Locations,
): CpuPlan {
  const present = new Set(containers.map(({ id }) => id));
  const assignments = earlier.filter(({ id }) => present.has(id));
  const assigned = new Set(assignments.map(({ id }) => id));
  const isHeld = touches(assignments.flatMap(({ held }) => held));
  let free = layout.usable.filter((core) => !isHeld(core));

  const nodesOfClass = (name: string, { task }: TaskContainer) => {
    const members = containers.filter(({ id, cpuClass }) => cpuClass === name && assigned.has(id));
    const partners = members.filter((member) => member.task === task);
    const ids = new Set((partners.length > 0 ? partners : members).map(({ id }) => id));
    return nodesOf(layout.usable.filter(touches(assignments.flatMap(({ id, held }) => (ids.has(id) ? held : [])))));
  };

  const refusals = new Map<string, readonly string[]>();
  const hasClassless = containers.some(({ cpuClass }) => cpuClass === undefined);
  const waiting = containers.filter(({ id, cpuClass }) => cpuClass !== undefined && !assigned.has(id));
  // Restarted containers go first, so that a new one cannot take the cores that they had.
  const returning = waiting.filter((container) => formerCores(container, layout, free));
  for (const container of new Set([...returning, ...waiting])) {
    const cpuClass = layout.classes.get(container.cpuClass ?? '');
    if (!cpuClass || container.count === 0) {
      const unknown = `this instance's spec has no class ${quote(container.cpuClass ?? '')}`;
      refusals.set(container.id, [cpuClass ? 'it has no cpu of its own to give the number of CPUs' : unknown]);
      continue;
    }
    const preferences = preferencesOf(cpuClass, layout.listed, layout.topology, {
      gpus: container.gpus.map(locations.addressOfGpu),
      nodesOfPool: locations.nodesOfPool,
      nodesOfClass: (name) => nodesOfClass(name, container),
    });
    const former = formerCores(container, layout, free);
    const { cores, unmet } = allocate(layout.topology, free, {
      count: container.count,
      preferences: former ? [former, ...preferences] : preferences,
      spread: cpuClass.spread,
      leaveOneCore: hasClassless || refusals.size > 0,
      leaveCpus: cpusCountedFor(containers.filter(({ id, cpuClass }) => cpuClass === undefined || refusals.has(id))),
    });
    if (cores.length === 0) {
      refusals.set(container.id, unmet);
      continue;
    }
    const isTooLateToBind = cpuClass.bindMemory && container.isLongRunning;
    assignments.push({
      id: container.id,
      ...cpusetOf(layout, isTooLateToBind ? { ...cpuClass, bindMemory: false } : cpuClass, cores),
      unmet: isTooLateToBind
        ? [...unmet, 'its memory is not bound, since it was running before it had its cores']
        : unmet,
    });
    assigned.add(container.id);
    free = free.filter((core) => !cores.includes(core));
  }
  return { assignments, refusals, ...sharedCpus(layout, free, assignments) };
}

function cpusCountedFor(containers: readonly TaskContainer[]): number {
  return Math.ceil(sum(containers.map(({ cpuUnits = 0 }) => cpuUnits)) / CPU_UNITS_PER_VCPU);
}

/** A preference for the cores that a container had before Docker restarted it, if they are its size and all free. */
function formerCores(
  { cpus, count }: TaskContainer,
  layout: CoreLayout,
  free: readonly Core[],
): Preference | undefined {
  if (cpus === '' || cpuCount(free) < count) return undefined;
  const holdsFor = touches(parseIdList(cpus));
  const cores = layout.topology.cores.filter(holdsFor);
  const surplus = cpuCount(cores) - count;
  const fits = surplus >= 0 && cores.every((core) => core.cpus.length > surplus && free.includes(core));
  return fits ? { holdsFor } : undefined;
}

function cpusetOf({ topology }: CoreLayout, cpuClass: CpuClassSpec, cores: readonly Core[]) {
  const held = cpusOf(cores);
  return {
    held,
    cpus: cpuClass.hideHyperthreads ? cores.map(({ id }) => id) : held,
    mems: cpuClass.bindMemory ? memoryNodesOf(topology, cores) : undefined,
  };
}

function sharedCpus(layout: CoreLayout, free: readonly Core[], assignments: readonly Assignment[]) {
  const balanced = free.filter(({ isolated }) => !isolated);
  if (free.length > 0) return { shared: cpusOf(balanced.length > 0 ? balanced : free) };
  // Every core was given away while no container needed a shared one. Any that needs one now must still run
  // somewhere, so it shares the cores of the newest assignment.
  const lender = assignments.at(-1);
  return { shared: lender?.held ?? cpusOf(layout.usable), lender };
}
