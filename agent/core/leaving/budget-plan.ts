import { budgetOf } from '../../../lib/model/leaving';

/*
 * How nodes share the budget with no coordinator. A node that sees room claims a place, waits until every reader
 * must see that, and counts again. It goes only if there is room with all other claims counted as out. Of any nodes
 * that go, the one that claimed last has seen all the others, so together they fit. No clocks are compared.
 */

/** How far ECS's reads may lag behind its writes without harm. */
export const STALE_READS_MS = 60_000;
/** The pace of all a group's waiting nodes together. An account has 20, and a node that finds room counts twice. */
const READS_PER_SECOND = { single: 4, counting: 2 };
export const PAGE_SIZE = 100;

/** A capacity's container instances, as ECS lists them. */
export interface Roll {
  readonly inService: readonly string[];
  /** Still ACTIVE, but with a claim or on their way out. */
  readonly claiming: readonly string[];
  readonly draining: readonly string[];
}

export interface Count {
  readonly size: number;
  readonly allowed: number;
  /** Other nodes that are out or claim to be, and those that the group has yet to get. */
  readonly out: number;
  /**
   * - `fits`: there is room, whatever the other claimants do.
   * - `first`: there is room once the claimants that rank after this node have backed off.
   * - `drained`: someone else has drained this node, so it is theirs.
   */
  readonly verdict: 'fits' | 'first' | 'full' | 'drained';
}

export function count(self: string, roll: Roll, size: number, maxUnavailablePercent: number): Count {
  const others = (arns: readonly string[]) => new Set(arns.filter((arn) => arn !== self));
  const gone = others([...roll.claiming, ...roll.draining]);
  const serving = others(roll.inService.filter((arn) => !gone.has(arn)));
  // The first covers nodes whose replacements have not joined, the second a group that has more nodes than it wants.
  const out = Math.max(size - 1 - serving.size, gone.size);
  const allowed = budgetOf(size, maxUnavailablePercent);
  const figures = { size, allowed, out };
  if (roll.draining.includes(self)) return { ...figures, verdict: 'drained' };
  if (out < allowed) return { ...figures, verdict: 'fits' };
  const yielding = roll.claiming.filter((arn) => arn > self).length;
  return { ...figures, verdict: out - yielding < allowed ? 'first' : 'full' };
}

/** The time over which `nodes` must spread one read each. */
export const spreadOfReads = (nodes: number) => (nodes * 1000) / READS_PER_SECOND.single;

/** The same for one count each, which reads the whole group and three short lists. */
export const spreadOfCounts = (nodes: number, size: number) =>
  (nodes * (Math.ceil(size / PAGE_SIZE) + 3) * 1000) / READS_PER_SECOND.counting;

export function describeCount({ size, allowed, out, verdict }: Count): string {
  if (verdict === 'drained') return 'someone else has drained it; retire it, or set it ACTIVE';
  if (verdict === 'fits') return 'it has claimed a place in the budget, and checks that no other node has';
  return `${out} of the group's ${size} nodes are out, leaving or yet to join, and maxUnavailablePercent allows ${allowed}`;
}
