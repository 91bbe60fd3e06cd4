import type { Lack } from '../../../lib/model/convergence';
import { DEFAULT_IDLE_TIMEOUT_MS, type LeavingSpec, type LeavingStatus } from '../../../lib/model/leaving';
import { formatDuration } from '../../../lib/model/quantities';
import type { GroupFacts } from '../../platform/aws/group';

/* Whether a node without work should go. When in doubt, it stays. */

/** A deploy that fails soon after it has reached the node is rolled back before the node is replaced for it. */
const DEPLOY_SETTLES_MS = 30 * 60_000;
/** A shorter gap between two tasks does not make an outdated node idle. */
const OUTDATED_IDLE_MS = 60_000;

export type Cause = Exclude<LeavingStatus['cause'], 'fault'>;

/** What the node knows without a call. Each duration is absent while it is not so. */
export interface Vacancy {
  /** For how long it has had no task. */
  readonly emptyMs?: number;
  /** For how long it has also been in service, with nothing that keeps it. */
  readonly idleMs?: number;
  readonly outdatedMs?: number;
  readonly lacks: readonly Lack[];
}

/** How often a node without tasks looks at its group. A long `idleTimeout` must not hold up a stack's deletion. */
export function lookIntervalOf({ idleTimeoutMs, leavesEmptiedGroup }: Partial<LeavingSpec> = {}): number | undefined {
  if (idleTimeoutMs !== undefined) return Math.min(idleTimeoutMs, DEFAULT_IDLE_TIMEOUT_MS);
  return leavesEmptiedGroup ? DEFAULT_IDLE_TIMEOUT_MS : undefined;
}

/** Why the node would leave if its group let it, the strongest cause first. */
export function causesOf(vacancy: Vacancy, spec: LeavingSpec | undefined): Cause[] {
  const { emptyMs = -1, idleMs = -1, outdatedMs } = vacancy;
  const applies: Record<Cause, boolean> = {
    emptied: emptyMs >= (lookIntervalOf(spec) ?? Number.POSITIVE_INFINITY),
    idle: idleMs >= (spec?.idleTimeoutMs ?? Number.POSITIVE_INFINITY),
    outdated: outdatedMs !== undefined && obstacleToReplacement(vacancy) === undefined,
  };
  return (['emptied', 'idle', 'outdated'] as const).filter((cause) => applies[cause]);
}

/** What keeps an outdated node from being replaced, apart from its group and the budget. */
export function obstacleToReplacement({ emptyMs, idleMs = -1, outdatedMs = 0, lacks }: Vacancy): string | undefined {
  if (lacks.some(({ kind }) => kind === 'failed')) return 'a new instance would fail as this one has';
  if (emptyMs === undefined) return 'it is replaced once it has no task';
  if (outdatedMs < DEPLOY_SETTLES_MS) {
    return `the change may yet be rolled back, so it waits until that is ${formatDuration(DEPLOY_SETTLES_MS)} old`;
  }
  return idleMs < OUTDATED_IDLE_MS ? `it is replaced after ${formatDuration(OUTDATED_IDLE_MS)} of idleness` : undefined;
}

export function groupAllows(cause: Cause, group: GroupFacts, lacks: readonly Lack[]): boolean {
  if (cause === 'emptied') return group.max === 0;
  if (cause === 'idle') return group.desired > group.min;
  // Otherwise the replacement would be outdated too, and be replaced in its turn.
  return group.launchesOtherwise || lacks.some(({ kind, persisted }) => kind === 'fixed' && persisted);
}

export const REASONS: Record<Cause, string> = {
  emptied: "its group's maximum is 0",
  idle: 'it is idle',
  outdated: 'it is outdated and idle',
};
