import { describeProgress, isAdvancing, judgePoolChange } from '../../../../lib/model/features/pools/status';
import type { PoolAction } from '../../../../lib/model/features/pools/verbs';
import { sum } from '../../../../lib/model/quantities';
import { judgeSilence } from '../../fleet/follow/poll-status';
import { type Answer, type InstanceResult, resultOfFailure } from '../../fleet/instance-result';
import { whyUnlisted } from '../../fleet/replies/other-releases';
import { count } from '../../output/words';

export interface PoolChange {
  readonly action: PoolAction;
  readonly name: string;
  readonly issuedAt: number;
}

/** A load is followed to its end. Waiting for room, or for the last user, can take days, so that needs `--wait`. */
export function isWorthFollowing({ outcome, pool }: InstanceResult, waits: boolean | undefined): boolean {
  return outcome === 'waiting' && (waits || (pool !== undefined && isAdvancing(pool)));
}

/** What a node's status means for a change that was `waiting`. */
export function judgePoolWait(
  change: PoolChange,
  earlier: InstanceResult,
  answer: Answer,
  silentMs: number,
): InstanceResult {
  const { instance, reply } = answer;
  if (!reply?.status) return judgeSilence(change.name, earlier, answer, silentMs);
  const pool = reply.status.pools?.find(({ name }) => name === change.name);
  const failure = pool ? undefined : whyUnlisted('pools', reply);
  if (failure) return { ...resultOfFailure({ instance, failure }), commandId: earlier.commandId };
  return { ...earlier, ...judgePoolChange(change, pool), pool };
}

/** The loads added up or, if nothing is being copied, one instance's own words. */
export function describeFollowing(name: string, unfinished: readonly InstanceResult[]): string {
  const loads = unfinished.flatMap(({ pool }) => pool?.progress ?? []);
  const [first] = unfinished;
  if (loads.length === 0)
    return `Waiting on ${count(unfinished.length, 'instance')} (${first?.instanceId}: ${first?.message})`;
  const total = (key: 'files' | 'bytes' | 'totalBytes') => sum(loads.map((load) => load[key]));
  const progress = describeProgress({ files: total('files'), bytes: total('bytes'), totalBytes: total('totalBytes') });
  return `Loading "${name}" on ${count(loads.length, 'instance')}: ${progress}`;
}
