import { claimName } from '../../../lib/model/claims';
import type { Claim, State } from '../state/state';

/*
 * Memory in `ECS_RESERVED_MEMORY` needs no placeholder. `standing/plan.ts` shares it out, and a claim's share is its credit.
 */

/**
 * Holds all that the standing reservations need beyond their credit. It is one claim for all their names,
 * so that moving room between them starts and stops nothing.
 */
export const STANDING_CLAIM = claimName({ owner: 'standing', name: 'room' });

/** MiB. */
export function creditOf(state: State, name: string): number {
  return state.standing?.credit.find((each) => each.name === name)?.memory ?? 0;
}

/** The part of `claim` that placeholders must hold. */
export function lessCredit(state: State, claim: Claim): Claim {
  const credit = creditOf(state, claim.name);
  if (credit === 0) return claim;
  const less = <T extends { memory: number }>(each: T): T => ({ ...each, memory: Math.max(0, each.memory - credit) });
  const { floor, trial } = claim;
  return { ...less(claim), floor: floor && less(floor), trial: trial && { ...trial, previous: less(trial.previous) } };
}
