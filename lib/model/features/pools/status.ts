import { BYTES_PER_MIB, formatMemory } from '../../quantities';
import type { StorageKind } from './spec';
import type { PoolAction } from './verbs';

export interface LoadProgress {
  readonly files: number;
  readonly bytes: number;
  readonly totalBytes: number;
}

export interface KeptVersion {
  readonly sourceVersion?: string;
  readonly sizeMiB: number;
}

/** Users' scripts read this: add fields, but never rename or remove one. */
export interface PoolStatus {
  readonly name: string;
  readonly kind: 'standing' | 'live';
  /**
   * - `waiting`: a load, a growth or what is in use has yet to get its memory or disk; `detail` says why.
   * - `loading`: a first version, or a new one, is being filled.
   * - `ready`: no change is under way. `failure` says if the last one failed.
   * - `deleting`: no task can mount it, and its memory is not back yet.
   * - `failed`: it could not be loaded, and holds nothing.
   */
  readonly state: 'waiting' | 'loading' | 'ready' | 'deleting' | 'failed';
  /** Whether a task that starts now gets it. So it stays during a refresh, but not while memory is unreserved. */
  readonly mountable: boolean;
  /** This and the next five describe what a new task gets or, until there is such a version, what was asked for. */
  readonly sizeMiB?: number;
  readonly source?: string;
  readonly sourceVersion?: string;
  readonly writable?: boolean;
  readonly ipcNamespace?: boolean;
  readonly storage?: StorageKind;
  /** What `pool rollback` can go back to, its default first. */
  readonly keptVersions?: readonly KeptVersion[];
  /** Claimed of the instance store, for all its versions. */
  readonly diskMiB?: number;
  /** The label that a deploy replaced, while tasks that insist on it can still start. */
  readonly previousVersion?: string;
  /** A standing pool that has been refreshed on this node since a deploy last changed it. */
  readonly refreshed?: boolean;
  /** A standing pool that the stack no longer has. */
  readonly removed?: boolean;
  /** With the kernel's memory for its files, so it can be more than `sizeMiB`. */
  readonly usedMiB?: number;
  /** Objects of its source that it lacks, since a later key had the same path. */
  readonly replacedFiles?: number;
  /** Held from the scheduler, for all its versions. */
  readonly reservedMiB: number;
  /** In use and not held. While there is any, no new task gets the pool. */
  readonly unreservedMiB?: number;
  /** Versions that were replaced or deleted, and are not free yet. */
  readonly retiredVersions: number;
  /** The containers, and other mount namespaces, that still have one of those. */
  readonly retiredUsers: number;
  /** A version that no task was given, since its load was cancelled or failed, is not free yet. */
  readonly discarding?: boolean;
  readonly progress?: LoadProgress;
  /** When the newest change was issued. */
  readonly issuedAt?: string;
  /** Why the newest change did not take effect. */
  readonly failure?: string;
  readonly detail?: string;
}

export interface PoolVerdict {
  readonly outcome: 'done' | 'waiting' | 'refused';
  readonly message: string;
}

export const inWords = (action: PoolAction) => (action === 'rollback' ? 'roll back' : action);

export const toMiB = (bytes: number) => Math.ceil(bytes / BYTES_PER_MIB);

export function describeProgress({ bytes, totalBytes }: LoadProgress): string {
  const percent = totalBytes === 0 ? 100 : Math.floor((100 * bytes) / totalBytes);
  return `${percent}% (${formatMemory(toMiB(bytes))} of ${formatMemory(toMiB(totalBytes))})`;
}

export function describeReplaced(files: number): string {
  const objects = files === 1 ? '1 object' : `${files} objects`;
  return `without ${objects} of its source whose path a later key took, as a/b takes that of a//b`;
}

export function describeKept(kept: readonly KeptVersion[]): string {
  return `keeps ${kept.map(({ sourceVersion }) => sourceVersion ?? 'a version without a label').join(', ')}`;
}

/** One line that starts with the state, such as `ready, 3 GiB of 4 GiB used, version v3`. */
export function describePool(pool: PoolStatus): string {
  const { state, progress, sizeMiB = 0, usedMiB, sourceVersion, replacedFiles, keptVersions } = pool;
  const where = pool.storage === 'instance-store' ? ' on the instance store' : '';
  return [
    progress ? `${state} ${describeProgress(progress)}` : state,
    state === 'ready' && `${formatMemory(usedMiB ?? 0)} of ${formatMemory(sizeMiB)} used${where}`,
    state === 'ready' && sourceVersion && `version ${sourceVersion}`,
    state === 'ready' && replacedFiles && describeReplaced(replacedFiles),
    state === 'ready' && keptVersions && describeKept(keptVersions),
    pool.detail,
  ]
    .filter(Boolean)
    .join(', ');
}

/** What a pool's status means for a change that the node has accepted. The node and the CLI judge alike. */
export function judgePoolChange(
  { action, name, issuedAt }: { readonly action: PoolAction; readonly name: string; readonly issuedAt: number },
  pool: PoolStatus | undefined,
): PoolVerdict {
  const refused = (message: string): PoolVerdict => ({ outcome: 'refused', message });
  if (!pool && (action === 'delete' || action === 'cancel'))
    return { outcome: 'done', message: `pool "${name}" is gone and holds no memory` };
  if (!pool) return refused(`pool "${name}" was deleted meanwhile, or the node is leaving`);
  if (Date.parse(pool.issuedAt ?? '') > issuedAt) {
    return refused(`a request issued at ${pool.issuedAt} has replaced this one for pool "${name}"`);
  }
  if (pool.state === 'ready' && !(Date.parse(pool.issuedAt ?? '') >= issuedAt)) {
    return refused(`the node has lost this request for pool "${name}", with its state; send it again`);
  }
  if (action === 'cancel' && pool.state !== 'deleting') {
    const rest = pool.discarding ? ", and the cancelled version's memory is not back yet" : '';
    return { outcome: pool.discarding ? 'waiting' : 'done', message: `pool "${name}" is ${describePool(pool)}${rest}` };
  }
  if (pool.failure !== undefined && pool.state !== 'deleting') {
    return refused(
      `cannot ${inWords(action)} pool "${name}"${pool.mountable ? ', which stays as it was' : ''}: ${pool.failure}`,
    );
  }
  return { outcome: pool.state === 'ready' ? 'done' : 'waiting', message: `pool "${name}" is ${describePool(pool)}` };
}

/** Whether the node will get further with no task ending and nobody stepping in. */
export function isAdvancing({ state, discarding = false, detail }: PoolStatus): boolean {
  return state === 'loading' || ((state === 'deleting' || discarding) && detail === undefined);
}
