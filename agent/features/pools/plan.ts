import { isDeepStrictEqual } from 'node:util';
import type { Lack } from '../../../lib/model/convergence';
import type { PoolDefinition, PoolsSpec } from '../../../lib/model/features/pools/spec';
import { InputError, sum } from '../../../lib/model/quantities';
import type { Claim } from '../../core/state/state';
import type { Moment } from '../../platform/time';
import { allDesired, checkLabels, desiredPool, isSame, type PoolsState, standingPool, withDesired } from './desired';
import { DRAINING } from './lacks';
import type { Version } from './ports';
import type { DesiredPool, Target } from './schemas';
import { followStack, type StackFacts, swapped } from './stack';
import { isRetired, offeredVersion, versionOf } from './versions';

/*
 * The steps between the pools that are wanted and the versions that the machine has.
 *
 * A pool's claim is always worked out afresh: every version on the machine, whatever its phase,
 * plus what is about to be taken, less what stands reserved. So no crash can leave the two apart.
 */

export interface PoolsView {
  readonly spec: PoolsSpec;
  readonly launched: PoolsSpec;
  readonly now: Moment;
  readonly keepUnusedMs: number;
  readonly versions: readonly Version[];
  /** The versions that this process is loading, detaching or forgetting, by id. */
  readonly busy: ReadonlySet<string>;
  /** The detached versions whose memory is known to be back, by id. */
  readonly free: ReadonlySet<string>;
  /** MiB of running placeholders, by pool name. Empty while the ECS agent does not answer. */
  readonly held: ReadonlyMap<string, number>;
  /** Whether `held` is all that is held. If not, no pool is withheld on its evidence. */
  readonly isHeldKnown?: boolean;
  /** Whether tasks use the versions that the last plan had watched, by id. */
  readonly inUse: ReadonlyMap<string, boolean>;
  /** MiB that live claims could ever hold. */
  readonly reservable: number;
  /** MiB that files take beyond a version's size, by id. */
  readonly excess?: ReadonlyMap<string, number>;
  /** MiB of a pool's standing reservation: what the node pursues, and what it holds. */
  standingSize(name: string): number;
  standingHeld(name: string): number;
  /** Whether the placeholders of its standing reservation still have time to come. */
  isArriving(name: string): boolean;
  /** Whether a change that the stack asks for, and that has failed, is due to be tried again. */
  mayRetry(name: string): boolean;
}

export type PoolStep =
  | { readonly kind: 'load'; readonly name: string; readonly target: Target }
  | { readonly kind: 'resize'; readonly version: Version; readonly size: number }
  | { readonly kind: 'retire'; readonly version: Version; readonly letGo: boolean }
  | { readonly kind: 'publish' | 'supersede' | 'withhold' | 'detach' | 'forget'; readonly version: Version };

export interface PoolsPlan {
  readonly state: PoolsState;
  readonly steps: readonly PoolStep[];
  /** MiB in use and not held, for each pool that has any. */
  readonly unreserved: ReadonlyMap<string, number>;
  /** What keeps each standing pool from taking a step towards the stack's. */
  readonly obstacles: ReadonlyMap<string, Lack>;
  /** The versions for `inUse`. */
  readonly watched: readonly Version[];
}

const sizeOf = (versions: readonly Version[]) => sum(versions.map(({ definition }) => definition.size));

export function planPools(before: PoolsState, view: PoolsView): PoolsPlan {
  const names = new Set([
    ...allDesired(before, view.spec).map(({ name }) => name),
    ...Object.keys(view.launched.standing),
    ...view.versions.map(({ name }) => name),
    // After the state is lost, placeholders may be all that is left of a pool.
    ...before.liveClaims.keys(),
  ]);
  let state = before;
  const steps: PoolStep[] = [];
  const unreserved = new Map<string, number>();
  const obstacles = new Map<string, Lack>();
  const watched: Version[] = [];
  for (const name of names) {
    const facts = factsOf(name, state, view);
    const { versions, wanted, standingHeld } = facts;
    const isLetGo = state.claim(name)?.ended === 'draining';

    const known = desiredPool(state, view.launched, name);
    const following = followStack(squaredWithVersions(known, versions, wanted !== undefined), facts);
    const desired = following.desired && isLetGo ? lettingGo(following.desired, wanted) : following.desired;
    if (desired && !isSame(desired, known)) state = withDesired(state, desired);
    if (following.obstacle) obstacles.set(name, following.obstacle);
    watched.push(...following.watched);

    const covered = standingHeld + (view.held.get(name) ?? 0);
    const isStanding = wanted !== undefined || desired?.stack?.removed === true;
    // A live reservation for a standing pool's files would keep the instance from scale-in for good.
    const excess = isStanding ? undefined : view.excess;
    const isHeldKnown = view.isHeldKnown && !view.isArriving(name);
    const pool = planPool(desired, versions, { ...view, excess, covered, isLetGo, isHeldKnown });
    const origin = isStanding && desired?.action !== 'refresh' ? 'stack' : desired?.origin;
    state = withPoolClaim(state, facts, pool, view.standingSize(name), { issuedAt: desired?.issuedAt ?? 0, origin });
    if (pool.unreserved > 0) unreserved.set(name, pool.unreserved);
    steps.push(...pool.steps);
  }
  return { state, steps, unreserved, obstacles, watched };
}

function factsOf(name: string, state: PoolsState, view: PoolsView): StackFacts {
  const wanted = standingPool(view.spec, name);
  const standing = view.standingSize(name);
  const reservable = { memory: view.reservable, cpu: Number.POSITIVE_INFINITY };
  return {
    name,
    wanted,
    launched: standingPool(view.launched, name),
    versions: view.versions.filter((version) => version.name === name),
    now: view.now,
    keepUnusedMs: view.keepUnusedMs,
    standingHeld: view.standingHeld(name),
    isRetiring: state.retirement !== undefined,
    mayRetry: view.mayRetry(name),
    mostRoom: standing + view.reservable,
    isInUse: ({ id }) => view.inUse.get(id),
    misfit: (memory) => state.fitRefusal(name, { memory: Math.max(0, memory - standing), cpu: 0 }, reservable),
    labelRefusal: () => wanted && labelRefusal(state, view.spec, name, wanted),
  };
}

function labelRefusal(state: PoolsState, spec: PoolsSpec, name: string, definition: PoolDefinition) {
  const current = desiredPool(state, spec, name)?.current;
  try {
    checkLabels(withDesired(state, { name, issuedAt: 0, current, next: { generation: 0, definition } }), spec);
    return undefined;
  } catch (error) {
    if (error instanceof InputError) return error.message;
    throw error;
  }
}

const targetOf = ({ generation, definition, fromStack }: Version): Target => ({ generation, definition, fromStack });

/** MiB that a pool's versions take, which its standing reservation must not shrink below. */
export function memoryInUse(versions: readonly Version[]): number {
  return sizeOf(versions.filter(isCounted));
}

const isCounted = ({ letGo, phase }: Version) => !(letGo && phase === 'detached');

/** Takes in what has happened on the machine: a version that tasks now get, or one that could not be loaded. */
function squaredWithVersions(desired: DesiredPool | undefined, versions: readonly Version[], isStanding: boolean) {
  const published = offeredVersion(versions);
  const served = published && targetOf(published);
  // The state was lost, and the tasks that use the pool were not.
  if (!desired) return published && { name: published.name, issuedAt: published.generation, current: served };

  const { current, next } = desired;
  if (next && next.generation === served?.generation)
    return { ...swapped(desired, next), next: undefined, lost: undefined };
  if (served && (current ? served.generation > current.generation : isStanding)) {
    return { ...swapped(desired, served), failure: undefined, lost: undefined };
  }
  const failed = versionOf(next ?? current, versions);
  if (failed?.phase !== 'failed') return desired;
  const failure = failed.failure ?? 'its load failed';
  return next ? { ...desired, next: undefined, failure } : { ...desired, current: undefined, failure, lost: true };
}

/** The instance is draining and has no tasks, so the pool gives up all that placeholders hold. */
function lettingGo(desired: DesiredPool, standing: PoolDefinition | undefined): DesiredPool {
  const left = { ...desired, next: undefined, previous: undefined };
  if (!standing) return { ...left, current: undefined, failure: undefined, lost: undefined };
  return desired.next ? { ...left, failure: DRAINING } : left;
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
  const others = versions.filter((version) => version !== wanted && version !== serving);
  // No task can be using these, so waiting for their memory is quicker than reserving more.
  const leftovers = sizeOf(others.filter(({ served }) => !served));

  const size = target?.definition.size ?? 0;
  const counted = versions.filter(isCounted);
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
  const previous = unreserved > 0 ? undefined : versionOf(desired?.previous, usable);
  const unwanted = others.filter((version) => version !== previous);
  if (previous && !previous.offeredByLabel && serving?.published) steps.push({ kind: 'supersede', version: previous });
  const offered = [wanted, serving].find((version) => version?.phase === 'loaded');
  for (const version of usable) if (version.published && unreserved > 0) steps.push({ kind: 'withhold', version });
  // After a publication that was cut short, an old version may still have the pool's name.
  if (offered && !offered.published && covered >= inUse) steps.push({ kind: 'publish', version: offered });
  steps.push(...unwanted.flatMap((version) => stepsToFree(version, circumstances)));
  if (desired && target && !wanted && leftovers === 0 && hasRoom)
    steps.push({ kind: 'load', name: desired.name, target });
  if (wanted && wanted === offeredVersion(versions) && !busy.has(wanted.id)) {
    const isDue = wanted.resizing || wanted.needsBound || size !== wanted.definition.size;
    if (isDue && (hasRoom || size < wanted.definition.size)) steps.push({ kind: 'resize', version: wanted, size });
  }
  return { needed, inUse, lasting: desired?.stack?.removed ? 0 : lasting, unreserved, steps };
}

function stepsToFree(version: Version, { busy, free, isLetGo }: Circumstances): PoolStep[] {
  if (!isRetired(version) || (isLetGo && !version.letGo)) return [{ kind: 'retire', version, letGo: isLetGo }];
  if (busy.has(version.id)) return [];
  if (version.phase === 'retired') return [{ kind: 'detach', version }];
  return free.has(version.id) ? [{ kind: 'forget', version }] : [];
}

function withPoolClaim(
  state: PoolsState,
  { name, wanted, standingHeld }: StackFacts,
  needs: Needs,
  standing: number,
  { issuedAt, origin }: Pick<Claim, 'issuedAt' | 'origin'>,
): PoolsState {
  const known = state.claim(name);
  const live = (mib: number) => Math.max(0, mib - standing);
  // What is in use stays held until a standing reservation that grows has it. A new one is handed the placeholders.
  const bridge = standingHeld > 0 ? Math.min(known?.memory ?? 0, needs.inUse - standingHeld) : 0;
  const memory = Math.max(live(needs.needed), bridge);
  if (memory === 0) {
    return !known || known.ended === 'released' ? state : state.withClaimReleased(name, issuedAt);
  }
  const amounts = {
    memory,
    floor: { memory: Math.max(live(needs.inUse), bridge), cpu: 0 },
    // When the stack takes a live pool's name, the claim must not seem to be in the standing reservation's way.
    passingMemory: Math.max(0, memory - Math.max(0, needs.lasting - Math.max(standing, wanted?.size ?? 0))),
  };
  const kept = known && known.ended === undefined && !known.recovered ? known : undefined;
  if (kept && kept.origin === origin && isDeepStrictEqual(kept, { ...kept, ...amounts })) return state;
  return state.withClaim(name, { ...kept, cpu: 0, issuedAt, origin, ...amounts });
}
