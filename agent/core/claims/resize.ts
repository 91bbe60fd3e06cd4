import { SLICING } from '../../../lib/model/placeholders';
import { MIN_MEMORY_MIB, type Resource, sum } from '../../../lib/model/quantities';

/* The arithmetic of slices: how to get from what one reservation has of one resource to what it wants. */

export interface Piece {
  readonly size: number;
  /** Otherwise ECS has placed it, but the room may still be in use by a task that is stopping. */
  readonly running: boolean;
}

export interface Resize<T extends Piece> {
  readonly start: readonly number[];
  readonly stop: readonly T[];
}

const ECS_MINIMUM: Record<Resource, number> = { memory: MIN_MEMORY_MIB, cpu: 1 };
/** A waiting reservation takes pieces down to this share of its size, which bounds their number. */
const FINEST_SHARE = 64;
const SLICES_PER_MERGER = 8;
/** Bounds the search for an exact subset. It covers every subset of the 12 smallest slices. */
const MAX_SUBSETS = 4096;

const total = (pieces: readonly Piece[]) => sum(pieces.map(({ size }) => size));
const smallestFirst = <T extends Piece>(pieces: readonly T[]) => pieces.toSorted((a, b) => a.size - b.size);

/**
 * @param tooBig the least size known not to fit on the node at present
 */
export function planResize<T extends Piece>(
  resource: Resource,
  asked: number,
  pieces: readonly T[],
  tooBig = Number.POSITIVE_INFINITY,
): Resize<T> {
  const minimum = ECS_MINIMUM[resource];
  // `ECS_RESERVED_MEMORY` can leave less for placeholders than the smallest of them holds.
  const wanted = asked > 0 ? Math.max(asked, minimum) : 0;
  const excess = total(pieces) - wanted;
  if (excess < 0) return { start: growth(-excess, wanted, minimum, tooBig), stop: [] };

  const surplus = largestSubset(pieces, excess);
  if (surplus.length > 0) return { start: [], stop: safeToStop(surplus, pieces, wanted) };

  const replacement = pieces.every(({ running }) => running) ? replacementSize(pieces, excess, minimum) : undefined;
  return { start: replacement !== undefined && replacement < tooBig ? [replacement] : [], stop: [] };
}

function growth(missing: number, wanted: number, minimum: number, tooBig: number): number[] {
  const fitting = split(Math.max(missing, minimum), minimum).filter((size) => size < tooBig);
  if (fitting.length > 0) return fitting;
  const smaller = Math.max(Math.floor(tooBig / 2), Math.ceil(wanted / FINEST_SHARE), SLICING.usualMinimum);
  return smaller < tooBig && missing - smaller >= minimum ? [smaller] : [];
}

/** Equal slices, so that a later shrink is often a matter of stopping some. */
function split(amount: number, minimum: number): number[] {
  const size = Math.max(Math.ceil(amount / SLICING.perGrowth), SLICING.usualMinimum);
  const whole = Math.floor((amount - minimum) / size);
  return [...Array<number>(whole).fill(size), amount - whole * size];
}

/** The subset that frees most without exceeding `limit`; on a tie, the most slices, then the fewest running. */
function largestSubset<T extends Piece>(pieces: readonly T[], limit: number): readonly T[] {
  const merit = (subset: readonly T[]) => subset.length * (pieces.length + 1) - subset.filter((p) => p.running).length;
  const bySum = new Map<number, readonly T[]>([[0, []]]);
  let best = 0;
  for (const piece of smallestFirst(pieces)) {
    const bases = bySum.size <= MAX_SUBSETS ? [...bySum.keys()] : [0, best];
    const extended = bases
      .filter((base) => base + piece.size <= limit)
      .map((base) => [base + piece.size, [...(bySum.get(base) ?? []), piece]] as const);
    for (const [freed, subset] of extended) {
      if (merit(subset) > merit(bySum.get(freed) ?? [])) bySum.set(freed, subset);
      best = Math.max(best, freed);
    }
  }
  return bySum.get(best) ?? [];
}

/** A running slice stays until enough others are running, so that the amount held never dips. */
function safeToStop<T extends Piece>(surplus: readonly T[], pieces: readonly T[], wanted: number): T[] {
  let spare = total(pieces.filter(({ running }) => running)) - wanted;
  return surplus.filter(({ running, size }) => {
    if (!running) return true;
    if (size > spare) return false;
    spare -= size;
    return true;
  });
}

/** One slice that can take the place of the smallest few: the remainder of a shrink, or a merger. */
function replacementSize(pieces: readonly Piece[], excess: number, minimum: number): number | undefined {
  const sorted = smallestFirst(pieces);
  if (excess === 0) return pieces.length > SLICING.mergeAbove ? total(sorted.slice(0, SLICES_PER_MERGER)) : undefined;
  return sorted.map((_, index) => total(sorted.slice(0, index + 1)) - excess).find((size) => size >= minimum);
}
