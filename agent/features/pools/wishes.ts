import { isDeepStrictEqual } from 'node:util';
import {
  checkPoolLabels,
  type PoolDefinition,
  type PoolsSpec,
  poolLabel,
  reservationNameOf,
} from '../../../lib/model/features/pools/spec';
import { toMiB } from '../../../lib/model/features/pools/status';
import { definitionOf, type PoolAction, type PoolRequest, sizeOf } from '../../../lib/model/features/pools/verbs';
import { formatMemory, InputError } from '../../../lib/model/quantities';
import { fitRefusal } from '../../core/claims/fit';
import { orderRefusal } from '../../core/claims/intents';
import type { State } from '../../core/state/state';
import type { PoolWish, Target } from './schemas';

/* Which pools are wanted, and how requests change that. */

const REMEMBERED_DELETIONS = 64;

export interface PoolLimits {
  readonly spec: PoolsSpec;
  /** MiB that live reservations could ever hold. */
  readonly reservable: number;
  /** The use of the version that tasks are given. */
  readonly usedBytes: number;
  /** Its size, in MiB. */
  readonly offeredSize?: number;
}

export type PoolDecision = { readonly refusal: string } | { readonly state: State; readonly wish: PoolWish };

export const isDeleted = ({ current, next, failure }: PoolWish) => !current && !next && failure === undefined;

export function standingPool(spec: PoolsSpec, name: string): PoolDefinition | undefined {
  return Object.hasOwn(spec.standing, name) ? spec.standing[name] : undefined;
}

/** What the spec asks for stands until a request changes it. */
export function wishFor(state: State, spec: PoolsSpec, name: string): PoolWish | undefined {
  const definition = standingPool(spec, name);
  const stored = state.pools?.find((wish) => wish.name === name);
  return stored ?? (definition && { name, issuedAt: 0, current: { generation: 0, definition } });
}

export function allWishes(state: State, spec: PoolsSpec): PoolWish[] {
  const names = new Set([...Object.keys(spec.standing), ...(state.pools ?? []).map(({ name }) => name)]);
  return [...names].flatMap((name) => wishFor(state, spec, name) ?? []);
}

/** Puts `wish` last, and forgets the oldest deletions. */
export function withWish(state: State, wish: PoolWish): State {
  const all = [...(state.pools ?? []).filter(({ name }) => name !== wish.name), wish];
  const forgotten = all.filter(isDeleted).slice(0, -REMEMBERED_DELETIONS);
  return {
    ...state,
    pools: all.filter((each) => !forgotten.includes(each)),
    forgottenUpTo: Math.max(state.forgottenUpTo, ...forgotten.map(({ issuedAt }) => issuedAt)),
  };
}

export function resized(target: Target, size: number): Target {
  return { ...target, definition: { ...target.definition, size } };
}

export function decidePool(state: State, request: PoolRequest, limits: PoolLimits, now: number): PoolDecision {
  const { name, action } = request;
  const known = wishFor(state, limits.spec, name);
  const newest = known?.issuedAt ?? state.forgottenUpTo;
  const issuedAt = request.issuedAt ?? Math.max(now, newest + 1);
  // Run Command can deliver twice.
  if (known && issuedAt === newest && isRepeat(request, known)) return { state, wish: known };

  const ended = givesBack(action) ? 'released' : undefined;
  const refusal = orderRefusal({ name, issuedAt, memory: 0, cpu: 0, ended }, newest, known !== undefined, now);
  if (refusal !== undefined) return { refusal };
  try {
    checkAllowed(state, request, limits.spec);
    const { current: _current, next: _next, action: _action, cancelled, failure, lost, ...unknown } = known ?? {};
    const wish = {
      ...unknown,
      name,
      issuedAt,
      ...(action === 'cancel' ? { cancelled: true } : { action }),
      ...targetsAfter(request, issuedAt, known, limits),
    };
    const next = withWish(state, wish);
    if (takesMore(action, known, wish)) checkFits(state, wish, limits);
    if (!givesBack(action)) checkLabels(next, limits.spec);
    return { state: next, wish };
  } catch (error) {
    if (error instanceof InputError) return { refusal: error.message };
    throw error;
  }
}

const givesBack = (action: PoolAction) => action === 'delete' || action === 'cancel';
const newestOf = (wish: PoolWish | undefined) => (wish?.next ?? wish?.current)?.definition;

/** Another request with the same issue time is no repeat, and must not be answered as if it had been carried out. */
function isRepeat(request: PoolRequest, known: PoolWish): boolean {
  if (request.action !== (known.cancelled ? 'cancel' : known.action)) return false;
  const definition = newestOf(known);
  if (!definition || known.failure !== undefined) return true;
  const { source, ...options } = definition;
  const has = { ...options, s3: source?.s3, sourceVersion: source?.version, ...source?.loader };
  const asked = new Map(Object.entries(request));
  return Object.entries(has).every(([key, value]) => isDeepStrictEqual(asked.get(key) ?? value, value));
}

function takesMore(action: PoolAction, before: PoolWish | undefined, after: PoolWish): boolean {
  if (action === 'resize') return (newestOf(after)?.size ?? 0) > (newestOf(before)?.size ?? 0);
  return after.next !== undefined && after.next !== before?.next;
}

function checkAllowed(state: State, request: PoolRequest, spec: PoolsSpec): void {
  const { name, action } = request;
  if (standingPool(spec, name) && action !== 'cancel' && (action !== 'refresh' || request.size !== undefined)) {
    throw new InputError(
      `"${name}" is a standing pool, so only its content can be refreshed on a running node; ` +
        'change the rest in the stack, which reaches new instances',
    );
  }
  if (state.retirement && !givesBack(action)) {
    throw new InputError(`the node is retiring (${state.retirement.reason}); use another instance`);
  }
  const missingProp =
    ((request.image || request.command) && !spec.liveLoaders && 'allowLoaderImages') ||
    (request.ipcNamespace && !spec.liveIpcNamespaces && 'allowIpcNamespaces');
  if (missingProp) {
    throw new InputError(
      `this node was launched without livePools.${missingProp}; set it in the stack, and replace the instance`,
    );
  }
}

function targetsAfter(
  request: PoolRequest,
  generation: number,
  known: PoolWish | undefined,
  { spec, usedBytes, offeredSize = Number.POSITIVE_INFINITY }: PoolLimits,
): Pick<PoolWish, 'current' | 'next'> {
  const { name, action } = request;
  const { current, next } = known ?? {};
  const newest = newestOf(known) ?? standingPool(spec, name);
  if (action === 'delete') return {};
  if (action === 'create') {
    const definition = definitionOf(request);
    if (!newest) return { next: { generation, definition } };
    if (isSame(definition, newest)) return { current, next };
    throw new InputError(`pool "${name}" already exists, with other settings; resize, refresh or delete it`);
  }
  if (!newest) {
    const fix = action === 'cancel' ? 'check its name' : 'create it first';
    throw new InputError(`there is no pool "${name}" on this node; ${fix}`);
  }
  if (action === 'cancel')
    return { current: current && resized(current, Math.min(current.definition.size, offeredSize)) };
  if (action === 'refresh') return { current, next: { generation, definition: refreshed(newest, request) } };

  const size = sizeOf(request);
  if (next) return { current, next: resized(next, size) };
  if (size < offeredSize && size < toMiB(usedBytes)) throw new InputError(belowUse(name, size, usedBytes));
  return { current: current && resized(current, size) };
}

export function belowUse(name: string, size: number, usedBytes: number): string {
  const used = formatMemory(toMiB(usedBytes));
  return `pool "${name}" has ${used} in use, so it cannot shrink to ${formatMemory(size)}; give ${used} or more`;
}

/** As they would be read back from the disk, where what is undefined is absent. */
function isSame(...definitions: [PoolDefinition, PoolDefinition]): boolean {
  const [a, b] = definitions.map((each) => JSON.parse(JSON.stringify(each)));
  return isDeepStrictEqual(a, b);
}

function refreshed(before: PoolDefinition, request: PoolRequest): PoolDefinition {
  const { source } = before;
  if (!source) {
    throw new InputError(`pool "${request.name}" has no source to load again; to empty it, delete and create it`);
  }
  const image = request.image ?? source.loader?.image;
  if (request.command && !image) throw new InputError('a command needs an image to run in; give one');
  const loader = image ? { ...source.loader, image, command: request.command ?? source.loader?.command } : undefined;
  const moved = { ...before, source: { ...source, s3: request.s3 ?? source.s3, loader } };
  // Tasks that insist on the old label must not be given something else under it.
  const version = request.sourceVersion ?? (isSame(moved, before) ? source.version : undefined);
  return { ...moved, size: request.size ?? before.size, source: { ...moved.source, version } };
}

function checkFits(state: State, wish: PoolWish, { spec, reservable }: PoolLimits): void {
  const { name, current, next } = wish;
  const versions = (current?.definition.size ?? 0) + (next?.definition.size ?? 0);
  const live = versions - (standingPool(spec, name)?.size ?? 0);
  const both = current && next ? ', to hold the old and the new version at once,' : '';
  if (live > reservable) {
    throw new InputError(
      `${formatMemory(live)}${both} is more than ` +
        `this node could ever give: it has ${formatMemory(reservable)} after standing reservations; ` +
        'ask for less, or use a larger instance type',
    );
  }
  const asked = { name: reservationNameOf(name), memory: live, cpu: 0 };
  const misfit = fitRefusal(state, asked, { memory: reservable, cpu: Number.POSITIVE_INFINITY });
  if (misfit) throw new InputError(`pool "${name}"${both} would wait for ever: ${misfit}`);
}

function checkLabels(state: State, spec: PoolsSpec): void {
  const remaining = allWishes(state, spec).filter((each) => !isDeleted(each));
  checkPoolLabels(remaining.map(longestLabel));
}

/** A refresh may fail, so there must be room for either version. */
function longestLabel({ name, current, next }: PoolWish): string {
  const [a = name, b = name] = [current, next].map((target) => poolLabel(name, target?.definition.source?.version));
  return a.length > b.length ? a : b;
}
