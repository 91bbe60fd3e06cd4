import {
  type ConvergenceStatus,
  convergenceAttribute,
  convergenceStateOf,
  type Lack,
  revisionDigest,
} from '../../../lib/model/convergence';
import { ATTRIBUTES } from '../../../lib/model/names';
import type { NodeFacts } from '../node/ports';

/** The first spare attribute is kept for `hpc.leaving`. */
const SPARE_ATTRIBUTES_NEEDED = 2;

/** @param lacks what the parts of the node report */
export function convergenceOf({ spec, launched, fixedLacks }: NodeFacts, lacks: readonly Lack[]): ConvergenceStatus {
  const all = [...fixedLacks, ...lacks.toSorted((a, b) => Number(b.kind === 'fixed') - Number(a.kind === 'fixed'))];
  return {
    state: convergenceStateOf(all),
    revision: spec.stack && revisionDigest(spec.stack.revision),
    launchUnknown: launched.stack ? undefined : true,
    lacks: all,
  };
}

export function convergenceAttributes(facts: NodeFacts, status: ConvergenceStatus): Record<string, string> {
  const isWanted = facts.spec.stack !== undefined && facts.spareAttributes >= SPARE_ATTRIBUTES_NEEDED;
  return isWanted ? { [ATTRIBUTES.stack]: convergenceAttribute(status, facts.agent.build) } : {};
}
