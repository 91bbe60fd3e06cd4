import { ATTRIBUTES } from '../../../../lib/model/names';
import { parseCpu, parseMemory, sum } from '../../../../lib/model/quantities';
import type { Target } from '../select/targets';

/* A node answers a change by calling ECS itself, out of the allowance that users' own RunTask draws on. */

/** Those that are undefined or false are left to the document's defaults. */
export type DocumentParameters = Readonly<Record<string, string | boolean | undefined>>;

/** The agent grows by up to 8 placeholders of at least 1 GiB or one vCPU, and merges them beyond 16. */
const SLICE = 1024;
const MOST_STARTS = 8;
const MOST_STOPS = 16;
/** A remainder's start or a drain, and the attributes before and after. */
const SUNDRY_WRITES = 3;
/** A change also costs a node about two reads, whose allowance is half as large. */
const LEAST_COST = 4;

const slicesIn = (amount: number) => Math.ceil(amount / SLICE);

function startsFor(verb: string, { Memory, Size, Cpu }: DocumentParameters): number {
  // A refresh holds a second copy, of a size that only the node knows.
  if (verb === 'pool-refresh') return MOST_STARTS;
  const memory = Memory || Size;
  const amounts = [typeof memory === 'string' ? parseMemory(memory) : 0, typeof Cpu === 'string' ? parseCpu(Cpu) : 0];
  return sum(amounts.map((amount) => Math.min(slicesIn(amount), MOST_STARTS)));
}

/** ECS does not say which tasks hold a name, so this goes by how many the node could have. */
function stopsOn({ ecs, attributes = {} }: Target): number {
  const reserved = [ATTRIBUTES.reservedMemory, ATTRIBUTES.reservedCpu].map((name) => Number(attributes[name]));
  const byAmount = reserved.some(Number.isNaN) ? MOST_STOPS : sum(reserved.map(slicesIn));
  return Math.min(ecs.runningTasks + ecs.pendingTasks, byAmount, MOST_STOPS);
}

/** Returns a generous estimate, for any one node, of the ECS writes that the document makes it send. */
export function writeCost(verb: string, parameters: DocumentParameters): (target: Target) => number {
  if (verb === 'status' || parameters.DryRun) return () => 0;
  if (verb === 'upgrade') return () => LEAST_COST;
  // The attributes may be put again as each placeholder starts.
  const growing = 2 * startsFor(verb, parameters);
  return (target) => Math.max(growing, stopsOn(target) + SUNDRY_WRITES, LEAST_COST);
}
