import { ATTRIBUTES } from '../../../../lib/model/names';
import { SLICING } from '../../../../lib/model/placeholders';
import { sum } from '../../../../lib/model/quantities';
import type { RequestOf, Verb } from '../../../../lib/model/verbs/verb';
import type { Target } from '../select/targets';

/* A node answers a change by calling ECS itself, out of the allowance that users' own RunTask draws on. */

/** One more placeholder or a drain, and putting the attributes before and after the change. */
const OTHER_WRITES = 3;
/** A change also costs a node about two reads, whose allowance is half as large. */
const LEAST_COST = 4;

/** Putting the attributes once the growth is held, and as much again for a retry or a slow start. */
const WRITES_AFTER_GROWTH = 2;
/** Agents that do not put `hpc.stack` may start this many, and put the attributes again as each one starts. */
const EARLIER_PER_GROWTH = 8;

const slicesIn = (amount: number) => Math.ceil(amount / SLICING.usualMinimum);

/** ECS does not say which tasks hold a name, so this goes by how many the node could have. */
function stopsOn({ ecs, attributes = {} }: Target): number {
  const reserved = [ATTRIBUTES.reservedMemory, ATTRIBUTES.reservedCpu].map((name) => Number(attributes[name]));
  const byAmount = reserved.some(Number.isNaN) ? SLICING.mergeAbove : sum(reserved.map(slicesIn));
  return Math.min(ecs.runningTasks + ecs.pendingTasks, byAmount, SLICING.mergeAbove);
}

/** Returns a generous estimate, for any one node, of the ECS writes that the document makes it send. */
export function writeCost(verb: Verb, request: RequestOf<Verb>): (target: Target) => number {
  if (verb.ecsCost === 'none' || request.dryRun) return () => 0;
  if (verb.ecsCost === 'reads') return () => LEAST_COST;
  const { memory = 0, cpu = 0 } = verb.growth?.(request) ?? {};
  const starts = (most: number) => sum([memory, cpu].map((amount) => Math.min(slicesIn(amount), most)));
  const growthOn = ({ attributes = {} }: Target) =>
    ATTRIBUTES.stack in attributes ? starts(SLICING.perGrowth) + WRITES_AFTER_GROWTH : 2 * starts(EARLIER_PER_GROWTH);
  return (target) => Math.max(growthOn(target), stopsOn(target) + OTHER_WRITES, LEAST_COST);
}
