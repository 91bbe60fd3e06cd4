import { type IdSet, parseIdList } from '../../../lib/model/cpu-set';
import type { CpuClassSpec } from '../../../lib/model/features/cpu/spec';
import { CPU_UNITS_PER_VCPU, quote, sum } from '../../../lib/model/quantities';
import { allocate, type Preference } from './allocator';
import type { Machine } from './core-layout';
import { preferencesOf } from './preferences';
import { type Core, cpuCount, cpusOf, memoryNodesOf, nodesOf, touches } from './topology';

/** A container of a task that runs, or is about to. */
export interface Tenant {
  readonly id: string;
  readonly task: string;
  readonly cpuClass?: string;
  /** Its `cpu` in whole CPUs, rounded up. 0 if it has none. */
  readonly count: number;
  /** Its `cpu` as ECS counts it. */
  readonly cpuUnits?: number;
  /** Whether it has run long enough to have much memory, which binding would have to move. */
  readonly isUnderWay?: boolean;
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
  /** The assignment whose cores are also the shared ones, since no others are left. */
  readonly lender?: Assignment;
}

/**
 * Keeps the assignments of the containers that are still there, and gives cores to those that lack them.
 *
 * @param tenants in order of arrival
 */
export function planCpus(
  machine: Machine,
  tenants: readonly Tenant[],
  earlier: readonly Assignment[],
  locations: Locations,
): CpuPlan {
  const present = new Set(tenants.map(({ id }) => id));
  const assignments = earlier.filter(({ id }) => present.has(id));
  const assigned = new Set(assignments.map(({ id }) => id));
  const isHeld = touches(assignments.flatMap(({ held }) => held));
  let free = machine.usable.filter((core) => !isHeld(core));

  const nodesOfClass = (name: string, { task }: Tenant) => {
    const members = tenants.filter(({ id, cpuClass }) => cpuClass === name && assigned.has(id));
    const partners = members.filter((member) => member.task === task);
    const ids = new Set((partners.length > 0 ? partners : members).map(({ id }) => id));
    return nodesOf(machine.usable.filter(touches(assignments.flatMap(({ id, held }) => (ids.has(id) ? held : [])))));
  };

  const refusals = new Map<string, readonly string[]>();
  const hasClassless = tenants.some(({ cpuClass }) => cpuClass === undefined);
  const waiting = tenants.filter(({ id, cpuClass }) => cpuClass !== undefined && !assigned.has(id));
  // Those that return to their cores go first, before a newcomer can take them.
  const returning = waiting.filter((tenant) => formerCores(tenant, machine, free));
  for (const tenant of new Set([...returning, ...waiting])) {
    const cpuClass = machine.classes.get(tenant.cpuClass ?? '');
    if (!cpuClass || tenant.count === 0) {
      const unknown = `this instance was launched without the class ${quote(tenant.cpuClass ?? '')}`;
      refusals.set(tenant.id, [cpuClass ? 'it has no cpu of its own to give the number of CPUs' : unknown]);
      continue;
    }
    const preferences = preferencesOf(cpuClass, machine.listed, machine.topology, {
      gpus: tenant.gpus.map(locations.addressOfGpu),
      nodesOfPool: locations.nodesOfPool,
      nodesOfClass: (name) => nodesOfClass(name, tenant),
    });
    const former = formerCores(tenant, machine, free);
    const { cores, unmet } = allocate(machine.topology, free, {
      count: tenant.count,
      preferences: former ? [former, ...preferences] : preferences,
      spread: cpuClass.spread,
      leaveOneCore: hasClassless || refusals.size > 0,
      leaveCpus: cpusCountedFor(tenants.filter(({ id, cpuClass }) => cpuClass === undefined || refusals.has(id))),
    });
    if (cores.length === 0) {
      refusals.set(tenant.id, unmet);
      continue;
    }
    const isTooLateToBind = cpuClass.bindMemory && tenant.isUnderWay;
    assignments.push({
      id: tenant.id,
      ...cpusetOf(machine, isTooLateToBind ? { ...cpuClass, bindMemory: false } : cpuClass, cores),
      unmet: isTooLateToBind
        ? [...unmet, 'its memory is not bound, since it was running before it had its cores']
        : unmet,
    });
    assigned.add(tenant.id);
    free = free.filter((core) => !cores.includes(core));
  }
  return { assignments, refusals, ...sharedCpus(machine, free, assignments) };
}

function cpusCountedFor(tenants: readonly Tenant[]): number {
  return Math.ceil(sum(tenants.map(({ cpuUnits = 0 }) => cpuUnits)) / CPU_UNITS_PER_VCPU);
}

/** Holds a container to the cores that it had before Docker restarted it, if they are its size and all free. */
function formerCores({ cpus, count }: Tenant, machine: Machine, free: readonly Core[]): Preference | undefined {
  if (cpus === '' || cpuCount(free) < count) return undefined;
  const holdsFor = touches(parseIdList(cpus));
  const cores = machine.topology.cores.filter(holdsFor);
  const surplus = cpuCount(cores) - count;
  const fits = surplus >= 0 && cores.every((core) => core.cpus.length > surplus && free.includes(core));
  return fits ? { holdsFor } : undefined;
}

function cpusetOf({ topology }: Machine, cpuClass: CpuClassSpec, cores: readonly Core[]) {
  const held = cpusOf(cores);
  return {
    held,
    cpus: cpuClass.hideHyperthreads ? cores.map(({ id }) => id) : held,
    mems: cpuClass.bindMemory ? memoryNodesOf(topology, cores) : undefined,
  };
}

function sharedCpus(machine: Machine, free: readonly Core[], assignments: readonly Assignment[]) {
  const balanced = free.filter(({ isolated }) => !isolated);
  if (free.length > 0) return { shared: cpusOf(balanced.length > 0 ? balanced : free) };
  // The last core went while nothing needed it. The container that took it bears with latecomers.
  const lender = assignments.at(-1);
  return { shared: lender?.held ?? cpusOf(machine.usable), lender };
}
