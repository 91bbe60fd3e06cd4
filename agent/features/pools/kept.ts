import { memoryOf, type PoolDefinition, storageOf } from '../../../lib/model/features/pools/spec';
import { toMiB } from '../../../lib/model/features/pools/status';
import { formatMemory, InputError } from '../../../lib/model/quantities';
import type { Version } from './ports';
import type { DesiredPool, Target } from './schemas';
import { labelOf, versionOf } from './versions';

/* The versions that a pool keeps after it has replaced them, so that going back to one loads nothing. */

/** A version that no task is given unless it becomes the current one again. */
export interface Spare {
  readonly target: Target;
  readonly version: Version;
}

const isSameStorage = (a: Target, b: Target) => storageOf(a.definition) === storageOf(b.definition);
const orNone = (kept: Target[]) => (kept.length > 0 ? kept : undefined);

function resident(targets: readonly (Target | undefined)[], versions: readonly Version[]): Spare[] {
  return targets.flatMap((target) => {
    const version = versionOf(target, versions);
    return target && version?.phase === 'loaded' ? [{ target, version }] : [];
  });
}

/** What is kept once `served` has replaced the current version, before the limit is applied. */
export function keptAfter({ current, kept = [] }: DesiredPool, served: Target): Target[] | undefined {
  const replaced = current ? [{ generation: current.generation, definition: current.definition }] : [];
  return orNone([...replaced, ...kept].filter((each) => each.generation !== served.generation));
}

/**
 * Forgets the kept versions that are gone, or are more than the pool may keep.
 *
 * @param hasMemory whether those in memory may go on holding it
 */
export function withinKeepLimit(
  desired: DesiredPool,
  standing: PoolDefinition | undefined,
  versions: readonly Version[],
  hasMemory: boolean,
): DesiredPool {
  const { current, kept, stack } = desired;
  if (!kept) return desired;
  if (!current || stack?.removed) return { ...desired, kept: undefined };
  const { keepVersions = 1 } = standing ?? current.definition;
  const staying = resident(kept, versions)
    .map(({ target }) => target)
    .filter((target) => isSameStorage(target, current) && (hasMemory || memoryOf(target.definition) === 0));
  return { ...desired, kept: orNone(staying.slice(0, keepVersions - 1)) };
}

/** Those that nothing but `keepVersions` has a use for, and so give way. Newest first. */
export function sparesOf(desired: DesiredPool | undefined, versions: readonly Version[]): Spare[] {
  const inUse = [desired?.current, desired?.next, desired?.previous].map((target) => target?.generation);
  return resident(desired?.kept ?? [], versions).filter(({ target }) => !inUse.includes(target.generation));
}

export function withoutKept(desired: DesiredPool, { generation }: Version): DesiredPool {
  return { ...desired, kept: orNone((desired.kept ?? []).filter((each) => each.generation !== generation)) };
}

/** What the pool can go back to without a load, the last that it served first. */
export function earlierVersions(desired: DesiredPool | undefined, versions: readonly Version[]): Spare[] {
  const { current, previous, kept = [] } = desired ?? {};
  const all = kept.some(({ generation }) => generation === previous?.generation) ? kept : [...kept, previous];
  return resident(all, versions).filter(({ target }) => current && isSameStorage(target, current));
}

export const fitsIn = ({ loadedBytes = 0, definition }: Version, size: number) =>
  size >= definition.size || size >= toMiB(loadedBytes);

/**
 * The version that `pool rollback` means. Throws an `InputError` if the node does not have it.
 *
 * @param label without one, the version that the current one replaced
 */
export function rollbackTarget(
  desired: DesiredPool,
  label: string | undefined,
  standing: PoolDefinition | undefined,
  versions: readonly Version[],
): Target {
  const { name, current, next } = desired;
  if (next && label === undefined) {
    throw new InputError(`pool "${name}" is taking a new version; cancel that, or name the version to go back to`);
  }
  const earlier = earlierVersions(desired, versions);
  const found = earlier.find(({ target }) => label === undefined || labelOf(target) === label);
  const wayBack = standing ? 'deploy its source and version again' : 'run `pool refresh` with its source and version';
  if (!found) {
    const labels = earlier.map(({ target }) => labelOf(target) ?? 'one without a label');
    const { keepVersions = 1 } = standing ?? current?.definition ?? {};
    const why =
      (labels.length > 0 && `it keeps ${labels.join(', ')}`) ||
      (keepVersions > 1 && 'it had none, or that gave way or went with a reboot') ||
      `${standing ? 'keepVersions' : '--keep-versions'} is 1`;
    const what = label === undefined ? 'an earlier version' : `version ${label}`;
    throw new InputError(`this node does not keep ${what} of pool "${name}" (${why}); to load it, ${wayBack}`);
  }
  if (standing && !fitsIn(found.version, standing.size)) {
    const size = formatMemory(standing.size);
    throw new InputError(`that version of pool "${name}" does not fit the stack's size of ${size}; ${wayBack}`);
  }
  return { generation: found.target.generation, definition: found.version.definition };
}
