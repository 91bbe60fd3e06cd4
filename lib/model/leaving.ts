/* When nodes leave their group without an operator. */

export const DEFAULT_MAX_UNAVAILABLE_PERCENT = 20;
/** As long as ECS's own scale-in takes. */
export const DEFAULT_IDLE_TIMEOUT_MS = 15 * 60_000;

export interface LeavingSpec {
  /** The share of the group that may be out at once for a fault or for being outdated. One node always may. */
  readonly maxUnavailablePercent: number;
  /** Absent where idle nodes stay. */
  readonly idleTimeoutMs?: number;
  /** With no `idleTimeoutMs`, an idle node still leaves a group whose maximum is 0, so that the stack can be deleted. */
  readonly leavesEmptiedGroup?: boolean;
}

/**
 * The values of `hpc.leaving`, by which nodes share the budget.
 * - `no`, `waiting`: in service. The second would leave if there were room.
 * - `joining`: registered, but not whole yet.
 * - `claimed`: it has taken a place in the budget, and is making sure that it was free.
 * - `yes`: it is on its way out.
 */
export type LeavingMark = 'no' | 'waiting' | 'joining' | 'claimed' | 'yes';

export interface LeavingStatus {
  /** `emptied`: the group's maximum is 0, as while its stack is deleted. */
  readonly cause: 'fault' | 'outdated' | 'idle' | 'emptied';
  /** A node that is `draining` goes back into service if a task lands on it. */
  readonly phase: 'waiting' | 'draining';
  /** What it waits for. */
  readonly message: string;
}

/** How the `message` of an outdated node that waits begins. The rest says what its replacement waits for. */
export const OUTDATED_PREFIX = 'it is outdated: ';

/** How many of a group's nodes may be out at once. */
export function budgetOf(groupSize: number, maxUnavailablePercent: number): number {
  return Math.max(1, Math.floor((groupSize * maxUnavailablePercent) / 100));
}
