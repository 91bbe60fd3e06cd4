import type { IdSet } from '../../../lib/model/cpu-set';
import { pack, remotenessFrom, spread } from './packing';
import { type Core, cpuCount, nodesOf, type Topology } from './topology';

/** A soft requirement on each core. When too few free cores meet it, others make up the number. */
export interface Preference {
  readonly holdsFor: (core: Core) => boolean;
  /** What to report when it is not met in full. Without this, nothing is reported. */
  readonly otherwise?: string;
  /** For a preference for NUMA nodes: those nodes, so that any other cores are taken close to them. */
  readonly nodes?: IdSet;
}

export interface CoreRequest {
  /** CPUs, which are rounded up to whole cores. */
  readonly count: number;
  /** The most important first. */
  readonly preferences: readonly Preference[];
  readonly spread?: boolean;
  /** Whether other containers need a core left for them. */
  readonly leaveOneCore?: boolean;
  /** The CPUs that ECS has promised to the containers on the shared CPUs. Rounding up to whole cores must not eat into them. */
  readonly leaveCpus?: number;
}

export interface Allocation {
  /** Empty if the request cannot be met at all. */
  readonly cores: readonly Core[];
  readonly unmet: readonly string[];
}

export function allocate(topology: Topology, free: readonly Core[], request: CoreRequest): Allocation {
  const { count, preferences, leaveOneCore, leaveCpus = 0 } = request;
  const refusal = (reason: string) => ({
    cores: [],
    unmet: [`it needs ${count} CPU${count === 1 ? '' : 's'}, and ${reason}`],
  });
  const available = cpuCount(free);
  if (available < count) return refusal(`${available} ${available === 1 ? 'is' : 'are'} free`);

  let cores = choose(topology, free, request);
  // Isolated cores do not suit shared containers: the kernel would leave every thread on the first of them.
  const shareable = free.some(({ isolated }) => !isolated) ? free.filter(({ isolated }) => !isolated) : free;
  if (leaveOneCore && shareable.every((core) => cores.includes(core))) {
    const left = cores
      .filter((core) => shareable.includes(core))
      .reduce((a, b) => (a.cpus.length < b.cpus.length ? a : b));
    const others = free.filter((core) => core !== left);
    if (cpuCount(others) < count) return refusal('that would leave no core for the containers that share');
    cores = choose(topology, others, request);
  }
  if (available - cpuCount(cores) < leaveCpus) {
    return refusal(`that would leave fewer than the ${leaveCpus} that the containers that share were given`);
  }
  const unmet = preferences.flatMap(({ holdsFor, otherwise }) =>
    otherwise && !cores.every(holdsFor) ? [otherwise] : [],
  );
  return { cores: cores.toSorted((a, b) => a.id - b.id), unmet };
}

/** Each preference narrows the candidates. Where it leaves too few, those are taken and the others make up the rest. */
function choose({ nodes }: Topology, free: readonly Core[], request: CoreRequest): Core[] {
  const taken: Core[] = [];
  let candidates = free;
  let anchors: IdSet | undefined;
  for (const { holdsFor, nodes: place } of request.preferences) {
    const preferred = candidates.filter(holdsFor);
    if (cpuCount(taken) + cpuCount(preferred) >= request.count) {
      candidates = preferred;
    } else {
      taken.push(...preferred);
      candidates = candidates.filter((core) => !holdsFor(core));
      anchors ??= place;
    }
  }
  const missing = request.count - cpuCount(taken);
  const remoteness = remotenessFrom(nodes, anchors ?? nodesOf(taken));
  taken.push(...(request.spread ? spread(candidates, missing) : pack(candidates, missing, remoteness)));
  return withoutSurplus(taken, request.count);
}

/** Where cores differ in size, a large one taken last can make a small one needless. */
function withoutSurplus(cores: Core[], count: number): Core[] {
  const surplus = cpuCount(cores) - count;
  const needless = cores.findLast(({ cpus }) => cpus.length <= surplus);
  return needless
    ? withoutSurplus(
        cores.filter((core) => core !== needless),
        count,
      )
    : cores;
}
