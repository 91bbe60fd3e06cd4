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
