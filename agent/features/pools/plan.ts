import { isDeepStrictEqual } from 'node:util';
import { type PoolsSpec, reservationNameOf } from '../../../lib/model/features/pools/spec';
import { sum } from '../../../lib/model/quantities';
import { allDesired, desiredPool, type PoolsState, standingPool, withDesired } from './desired';
import type { Version } from './ports';
import type { DesiredPool, Target } from './schemas';

/*
 * The steps between the pools that are wanted and the versions that the machine has.
 *
 * A pool's claim is always worked out afresh: every version on the machine, whatever its phase,
 * plus what is about to be taken, less what stands reserved. So no crash can leave the two apart.
 */

export interface PoolsView {
  readonly spec: PoolsSpec;
  readonly versions: readonly Version[];
  /** The versions that this process is loading, detaching or forgetting, by id. */
  readonly busy: ReadonlySet<string>;
  /** The detached versions whose memory is known to be back, by id. */
  readonly free: ReadonlySet<string>;
  /** MiB of running placeholders, by pool name. Empty while the ECS agent does not answer. */
  readonly held: ReadonlyMap<string, number>;
  /** Whether `held` is all that is held. If not, no pool is withheld on its evidence. */
  readonly isHeldKnown?: boolean;
  /** MiB that a standing reservation lacks, by its name, since the DAEMON service's placeholder is gone. */
  readonly standingShortfall?: ReadonlyMap<string, number>;
  /** MiB that files take beyond a version's size, by id. */
  readonly excess?: ReadonlyMap<string, number>;
}

export type PoolStep =
  | { readonly kind: 'load'; readonly name: string; readonly target: Target }
  | { readonly kind: 'resize'; readonly version: Version; readonly size: number }
  | { readonly kind: 'retire'; readonly version: Version; readonly letGo: boolean }
  | { readonly kind: 'publish' | 'withhold' | 'detach' | 'forget'; readonly version: Version };

export interface PoolsPlan {
  readonly state: PoolsState;
  readonly steps: readonly PoolStep[];
  /** MiB in use and not held, for each pool that has any. */
  readonly unreserved: ReadonlyMap<string, number>;
}

export const isRetired = ({ phase }: Version) => phase === 'retired' || phase === 'detached';
const sizeOf = (versions: readonly Version[]) => sum(versions.map(({ definition }) => definition.size));

/** The one that new tasks get, or would get if its links were there. */
export function offeredVersion(versions: readonly Version[]): Version | undefined {
  const loaded = versions.filter(({ phase }) => phase === 'loaded').sort((a, b) => b.generation - a.generation);
  return loaded.find(({ published }) => published) ?? loaded.find(({ served }) => served);
}

export function versionOf(target: Target | undefined, versions: readonly Version[]): Version | undefined {
  return versions.find((version) => version.generation === target?.generation && !isRetired(version));
}

export function planPools(before: PoolsState, view: PoolsView): PoolsPlan {
  const names = new Set([
    ...allDesired(before, view.spec).map(({ name }) => name),
    ...view.versions.map(({ name }) => name),
    // After the state is lost, placeholders may be all that is left of a pool.
    ...before.liveClaims.keys(),
  ]);
  let state = before;
  const steps: PoolStep[] = [];
  const unreserved = new Map<string, number>();
  for (const name of names) {
    const versions = view.versions.filter((version) => version.name === name);
    const standing = standingPool(view.spec, name)?.size ?? 0;
    const isLetGo = state.claim(name)?.ended === 'draining';

    const known = desiredPool(state, view.spec, name);
    const squared = squaredWithVersions(known, versions, standing > 0);
    const desired = squared && isLetGo ? lettingGo(squared, standing > 0) : squared;
    if (desired && desired !== known) state = withDesired(state, desired);

    const shortfall = view.standingShortfall?.get(reservationNameOf(name)) ?? 0;
    const covered = standing - shortfall + (view.held.get(name) ?? 0);
    // A live reservation for a standing pool's files would keep the instance from scale-in for good.
    const excess = standing > 0 ? undefined : view.excess;
    const pool = planPool(desired, versions, { ...view, excess, covered, isLetGo });
    state = withPoolClaim(state, name, pool, standing, desired?.issuedAt ?? 0);
    if (pool.unreserved > 0) unreserved.set(name, pool.unreserved);
    steps.push(...pool.steps);
  }
  return { state, steps, unreserved };
}

/** Takes in what has happened on the machine: a version that tasks now get, or one that could not be loaded. */
function squaredWithVersions(desired: DesiredPool | undefined, versions: readonly Version[], isStanding: boolean) {
  const published = offeredVersion(versions);
  const served = published && { generation: published.generation, definition: published.definition };
  // The state was lost, and the tasks that use the pool were not.
  if (!desired) return published && { name: published.name, issuedAt: published.generation, current: served };

  const { current, next } = desired;
  if (next && next.generation === served?.generation) return { ...desired, current: next, next: undefined };
  if (served && (current ? served.generation > current.generation : isStanding)) {
    return { ...desired, current: served, failure: undefined, lost: undefined };
  }
  const failed = versionOf(next ?? current, versions);
  if (failed?.phase !== 'failed') return desired;
  const failure = failed.failure ?? 'its load failed';
  return next ? { ...desired, next: undefined, failure } : { ...desired, current: undefined, failure, lost: true };
}

/** The instance is draining and has no tasks, so the pool gives up all that placeholders hold. */
function lettingGo(desired: DesiredPool, isStanding: boolean): DesiredPool {
  if (!isStanding) return { ...desired, current: undefined, next: undefined, failure: undefined, lost: undefined };
  return desired.next ? { ...desired, next: undefined, failure: 'the instance is draining' } : desired;
}

interface Circumstances extends Pick<PoolsView, 'busy' | 'free' | 'excess' | 'isHeldKnown'> {
  /** MiB that the scheduler is leaving to this pool now. */
  readonly covered: number;
  readonly isLetGo: boolean;
}

/** In MiB, with what stands reserved. */
interface Needs {
  readonly needed: number;
  /** What its versions take now. */
  readonly inUse: number;
  /** What it will go on needing, however long tasks and loads take. */
  readonly lasting: number;
}

function planPool(desired: DesiredPool | undefined, versions: readonly Version[], circumstances: Circumstances) {
  const { busy, covered, excess, isHeldKnown, isLetGo } = circumstances;
  const target = desired?.next ?? desired?.current;
  // A load that no process is doing was cut short by a crash. It starts again from nothing.
  const usable = versions.filter(({ id, phase }) => phase === 'loaded' || (phase === 'loading' && busy.has(id)));
  const [wanted, serving] = [versionOf(target, usable), versionOf(desired?.current, usable)];
  const unwanted = versions.filter((version) => version !== wanted && version !== serving);
  // No task can be using these, so waiting for their memory is quicker than reserving more.
  const leftovers = sizeOf(unwanted.filter(({ served }) => !served));

  const size = target?.definition.size ?? 0;
  const counted = versions.filter(({ letGo, phase }) => !(letGo && phase === 'detached'));
  const excessOf = (version: Version) => excess?.get(version.id) ?? 0;
  const takenBy = (version: Version | undefined) => (version ? version.definition.size + excessOf(version) : 0);
  const inUse = sum(counted.map(takenBy));
  // A new version is likely to have as many files as the old, and the pool would be withheld if they found no room.
  const isOverfull = serving && excessOf(serving) > 0 && wanted?.phase !== 'loaded';
  const expected = isOverfull ? Math.max(size, takenBy(serving)) : size;
  const needed = inUse + Math.max(0, expected - (wanted ? takenBy(wanted) : leftovers));
  const hasRoom = covered >= needed;
  // A refresh that has its room ends by itself, with one version or the other. One that waits needs both.
  const lasting = wanted ? Math.max(expected, takenBy(wanted), takenBy(serving)) : expected + takenBy(serving);
  const unreserved = isHeldKnown && !isLetGo ? Math.max(0, inUse - covered) : 0;

  const steps: PoolStep[] = [];
  const offered = [wanted, serving].find((version) => version?.phase === 'loaded');
  for (const version of usable) if (version.published && unreserved > 0) steps.push({ kind: 'withhold', version });
  steps.push(...unwanted.flatMap((version) => stepsToFree(version, circumstances)));
  if (offered && !offered.published && covered >= inUse) steps.push({ kind: 'publish', version: offered });
  if (desired && target && !wanted && leftovers === 0 && hasRoom)
    steps.push({ kind: 'load', name: desired.name, target });
  if (wanted && wanted === offeredVersion(versions) && !busy.has(wanted.id)) {
    const isDue = wanted.resizing || wanted.needsBound || size !== wanted.definition.size;
    if (isDue && (hasRoom || size < wanted.definition.size)) steps.push({ kind: 'resize', version: wanted, size });
  }
  return { needed, inUse, lasting, unreserved, steps };
}

function stepsToFree(version: Version, { busy, free, isLetGo }: Circumstances): PoolStep[] {
  if (!isRetired(version) || (isLetGo && !version.letGo)) return [{ kind: 'retire', version, letGo: isLetGo }];
  if (busy.has(version.id)) return [];
  if (version.phase === 'retired') return [{ kind: 'detach', version }];
  return free.has(version.id) ? [{ kind: 'forget', version }] : [];
}

function withPoolClaim(state: PoolsState, name: string, needs: Needs, standing: number, issuedAt: number): PoolsState {
  const known = state.claim(name);
  const live = (mib: number) => Math.max(0, mib - standing);
  const memory = live(needs.needed);
  if (memory === 0) {
    return !known || known.ended === 'released' ? state : state.withClaimReleased(name, issuedAt);
  }
  const amounts = {
    memory,
    floor: { memory: live(needs.inUse), cpu: 0 },
    passingMemory: Math.max(0, memory - live(needs.lasting)),
  };
  const kept = known && known.ended === undefined && !known.recovered ? known : undefined;
  if (kept && isDeepStrictEqual(kept, { ...kept, ...amounts })) return state;
  return state.withClaim(name, { ...kept, cpu: 0, issuedAt, ...amounts });
}
