import { type Core, cpuCount, distance, groupCores, type NumaNode, nodesOf } from './topology';

/* Which of several equally acceptable cores to take. Every function is given at least `need` CPUs to take from. */

const LEVELS = ['node', 'package', 'cache', 'cluster'] as const;

/** How far a node is from where the container would rather be. */
export type Remoteness = (node: number) => number;

export function remotenessFrom(nodes: readonly NumaNode[], anchors: readonly number[]): Remoteness {
  return (node) => (anchors.length > 0 ? Math.min(...anchors.map((anchor) => distance(nodes, anchor, node))) : 0);
}

/** The first of the items whose costs are least, compared in order. */
function cheapest<T>(items: readonly T[], costsOf: (item: T) => number[]): T {
  const isLess = (a: number[], b: number[]) => (a.map((cost, at) => cost - (b[at] ?? 0)).find(Boolean) ?? 0) < 0;
  const priced = items.map((item) => ({ item, costs: costsOf(item) }));
  return priced.reduce((best, next) => (isLess(next.costs, best.costs) ? next : best)).item;
}

function spans(cores: readonly Core[], level: keyof Core): number {
  return cores.length === 1 ? 1 : new Set(cores.map((core) => core[level])).size;
}

function costs(cores: readonly Core[], remoteness: Remoteness): number[] {
  const nodes = nodesOf(cores);
  const farthest = Math.max(...nodes.map(remoteness));
  return [nodes.length, farthest, spans(cores, 'package'), spans(cores, 'cache'), cpuCount(cores)];
}

/** Takes cores in the fewest nodes, then sockets, then caches. */
export function pack(cores: readonly Core[], need: number, remoteness: Remoteness): Core[] {
  const anywhere = packLevel(cores, need, remoteness, 0);
  if (spans(anywhere, 'node') === 1) return anywhere;
  // The emptiest nodes may lie in different sockets, where as few nodes of one socket would do.
  const inOneSocket = groupCores(cores, 'package')
    .filter((socket) => cpuCount(socket) >= need)
    .map((socket) => packLevel(socket, need, remoteness, 0));
  return cheapest([anywhere, ...inOneSocket], (chosen) => costs(chosen, remoteness));
}

function packLevel(cores: readonly Core[], need: number, remoteness: Remoteness, depth: number): Core[] {
  const level = LEVELS[depth];
  const groups = level ? groupCores(cores, level) : [];
  if (groups.length === 1) return packLevel(cores, need, remoteness, depth + 1);
  // Most processors give each core a level 2 cache of its own, which leaves nothing to pack. In a hybrid one only
  // the slow cores share, and packing would send every container to those.
  if (!level || (level === 'cluster' && (groups.length === cores.length || spans(cores, 'kind') > 1))) {
    return fill(
      cores.toSorted((a, b) => Number(a.kind === 'efficiency') - Number(b.kind === 'efficiency')),
      need,
    );
  }

  const taken: Core[] = [];
  for (let left = groups; ; ) {
    const missing = need - cpuCount(taken);
    const fitting = left.filter((group) => cpuCount(group) >= missing);
    if (fitting.length > 0) {
      const options = fitting.map((group) => ({ group, chosen: packLevel(group, missing, remoteness, depth + 1) }));
      // Of equally good groups the fullest, which leaves the large gaps to large containers.
      const best = cheapest(options, ({ group, chosen }) => [...costs(chosen, remoteness), cpuCount(group)]);
      return [...taken, ...best.chosen];
    }
    const largest = cheapest(left, (group) => [-cpuCount(group), ...nodesOf(group).map(remoteness)]);
    taken.push(...largest);
    left = left.filter((group) => group !== largest);
  }
}

/** In the order given, but ending on a smaller core where that makes the count exact. */
function fill(cores: readonly Core[], need: number): Core[] {
  const taken: Core[] = [];
  let missing = need;
  for (const [index, core] of cores.entries()) {
    const exact = core.cpus.length > missing && cores.slice(index).find(({ cpus }) => cpus.length === missing);
    const next = exact || core;
    taken.push(next);
    missing -= next.cpus.length;
    if (missing <= 0) break;
  }
  return taken;
}

/** Takes cores from every node in turn, and packs each node's share. */
export function spread(cores: readonly Core[], need: number): Core[] {
  const shares = groupCores(cores, 'node').map((group) => ({ group, cores: 0, cpus: 0 }));
  for (let missing = need; missing > 0; ) {
    const open = shares.filter((share) => share.cores < share.group.length);
    const share = cheapest(open, ({ cpus, group }) => [cpus, -group.length]);
    const gained = Math.min(missing, share.group[share.cores++]?.cpus.length ?? 0);
    share.cpus += gained;
    missing -= gained;
  }
  return shares.flatMap(({ group, cpus }) => (cpus > 0 ? pack(group, cpus, () => 0) : []));
}
