import { isDeepStrictEqual } from 'node:util';
import {
  checkPoolLabels,
  type PoolDefinition,
  type PoolsSpec,
  poolLabel,
} from '../../../lib/model/features/pools/spec';
import { toMiB } from '../../../lib/model/features/pools/status';
import { formatMemory } from '../../../lib/model/quantities';
import type { ModuleState } from '../../core/modules/module-state';
import type { DesiredPool, PoolsStatePart, Target } from './schemas';

/* Which pools are wanted: what the stack says, and what the state has of later requests. */

const REMEMBERED_DELETIONS = 64;

export type PoolsState = ModuleState<PoolsStatePart>;

export const isDeleted = ({ current, next, failure }: DesiredPool) => !current && !next && failure === undefined;

export function standingPool(spec: PoolsSpec, name: string): PoolDefinition | undefined {
  return Object.hasOwn(spec.standing, name) ? spec.standing[name] : undefined;
}

/** What the spec asks for stands until a request changes it. */
export function desiredPool(state: PoolsState, spec: PoolsSpec, name: string): DesiredPool | undefined {
  const definition = standingPool(spec, name);
  const stored = state.own.pools?.find((desired) => desired.name === name);
  return stored ?? (definition && { name, issuedAt: 0, current: { generation: 0, definition } });
}

export function allDesired(state: PoolsState, spec: PoolsSpec): DesiredPool[] {
  const names = new Set([...Object.keys(spec.standing), ...(state.own.pools ?? []).map(({ name }) => name)]);
  return [...names].flatMap((name) => desiredPool(state, spec, name) ?? []);
}

/** Puts `desired` last, and forgets the oldest deletions. */
export function withDesired(state: PoolsState, desired: DesiredPool): PoolsState {
  const all = [...(state.own.pools ?? []).filter(({ name }) => name !== desired.name), desired];
  const forgotten = all.filter(isDeleted).slice(0, -REMEMBERED_DELETIONS);
  return state.withOwn({ pools: all.filter((each) => !forgotten.includes(each)) }).forgetting(forgotten);
}

export function resized(target: Target, size: number): Target {
  return { ...target, definition: { ...target.definition, size } };
}

export const askedAtOf = (target: Target | undefined) => target?.askedAt ?? target?.generation ?? 0;

/** Whether tasks are given what the stack says, whatever its size, or else a refresh that is newer than that. */
export function hasStackContent({ current, stack }: DesiredPool, wanted: PoolDefinition): boolean {
  return current !== undefined && (isRefreshed({ current, stack }) || isSameContent(current.definition, wanted));
}

/** Of a standing pool: whether an operator has refreshed it, or rolled it back, since a deploy last changed it. */
export function isRefreshed({ current, stack }: Pick<DesiredPool, 'current' | 'stack'>): boolean {
  return current !== undefined && !current.fromStack && askedAtOf(current) > (stack?.since ?? 0);
}

export function belowUse(name: string, size: number, usedBytes: number): string {
  const used = formatMemory(toMiB(usedBytes));
  return `pool "${name}" has ${used} in use, so it cannot shrink to ${formatMemory(size)}; give ${used} or more`;
}

/** As they would be read back from the disk, where what is undefined is absent. */
export function isSame<T extends object>(...values: [T | undefined, T | undefined]): boolean {
  if (values[0] === values[1]) return true;
  const [a, b] = values.map((each) => each && JSON.parse(JSON.stringify(each)));
  return isDeepStrictEqual(a, b);
}

/** Only the size, and how many versions are kept, can be changed in place. */
export const isSameContent = (a: PoolDefinition, b: PoolDefinition) =>
  isSame({ ...a, size: b.size, keepVersions: b.keepVersions }, b);

export function checkLabels(state: PoolsState, spec: PoolsSpec): void {
  const remaining = allDesired(state, spec).filter((each) => !isDeleted(each));
  checkPoolLabels(remaining.map(longestLabel));
}

/** A refresh may fail, so there must be room for either version. */
function longestLabel({ name, current, next }: DesiredPool): string {
  const [a = name, b = name] = [current, next].map((target) => poolLabel(name, target?.definition.source?.version));
  return a.length > b.length ? a : b;
}
