import { InputError, MAX_AMOUNT } from '../../quantities';
import { ORDERED_CHANGE, PERSIST, SWITCH } from '../../verbs/values';
import { defineVerb, type FieldsOf, MINUTE_MS, type RequestOf } from '../../verbs/verb';
import { PERSISTED_POOL } from './persisted';
import { CONTENT, command, contentOf, LONG } from './source-parameters';
import { checkDefinition, MAX_KEPT_VERSIONS, type PoolDefinition } from './spec';
import {
  HUGE_PAGES,
  MODE,
  NUMA_POLICY,
  ownerId,
  POOL_NAME,
  POOL_SIZE,
  STORAGE,
  VERSION_COUNT,
  VERSION_LABEL,
} from './values';

const name = {
  kind: 'name',
  type: POOL_NAME,
  help: "the pool's name",
  description: 'The name of the pool, such as weights.',
} as const;

const size = { kind: 'value', type: POOL_SIZE, help: "the pool's whole size, such as 32GiB" } as const;

const PERSISTABLE_CHANGE = { persist: PERSIST, ...ORDERED_CHANGE } as const;

const CREATION = {
  name,
  size,
  ...CONTENT,
  uid: { kind: 'value', type: ownerId('uid'), help: "the numeric id of the pool's owner" },
  gid: { kind: 'value', type: ownerId('gid'), help: "the numeric id of the pool's group" },
  mode: { kind: 'value', type: MODE, help: "the pool's permissions, such as 0750" },
  hugePages: { kind: 'value', type: HUGE_PAGES, help: 'transparent huge pages; by default, for loaded pools only' },
  numa: { kind: 'value', type: NUMA_POLICY, help: 'interleave, or bind to NUMA nodes, such as bind:0,1', ...LONG },
  ipcNamespace: {
    kind: 'switch',
    type: SWITCH,
    help: 'hold System V segments that the image creates, and keep the files on disk',
  },
  storage: { kind: 'value', type: STORAGE, help: 'memory, which is the default, instance-store or ipc-namespace' },
  keepVersions: {
    kind: 'value',
    type: VERSION_COUNT,
    help: `how many versions to keep for a rollback, the current one included: 1 to ${MAX_KEPT_VERSIONS}`,
  },
  command,
  ...PERSISTABLE_CHANGE,
} as const;

/** Every other action has some of these. */
type PoolFields = FieldsOf<typeof CREATION>;

const COMMON = { enabledBy: 'livePools', patienceMs: 3.5 * MINUTE_MS, ecsCost: 'placeholders' } as const;
const bySize = ({ size = 0, storage }: Pick<PoolFields, 'size' | 'storage'>) => ({
  memory: storage === 'instance-store' ? 0 : size,
  cpu: 0,
});

export const POOL_CREATE = defineVerb({
  name: 'pool-create',
  help: 'reserve memory for a live pool, and load it',
  parameters: CREATION,
  persistedAs: PERSISTED_POOL,
  ...COMMON,
  growth: bySize,
  check: definitionOf,
});

export const POOL_RESIZE = defineVerb({
  name: 'pool-resize',
  help: 'change the size of a live pool, never to below its use',
  parameters: { name, size, ...PERSISTABLE_CHANGE },
  persistedAs: PERSISTED_POOL,
  ...COMMON,
  growth: bySize,
  check: sizeOf,
});

export const POOL_REFRESH = defineVerb({
  name: 'pool-refresh',
  help: 'load a pool again, for new tasks; running tasks keep what they have',
  parameters: { name, size, ...CONTENT, command, ...PERSISTABLE_CHANGE },
  persistedAs: PERSISTED_POOL,
  ...COMMON,
  // It holds a second copy, of a size that only the node knows.
  growth: () => ({ memory: MAX_AMOUNT, cpu: 0 }),
});

export const POOL_DELETE = defineVerb({
  name: 'pool-delete',
  help: 'remove a live pool; its memory comes back when its last user ends',
  parameters: { name, ...PERSISTABLE_CHANGE },
  persistedAs: PERSISTED_POOL,
  ...COMMON,
});

export const POOL_CANCEL = defineVerb({
  name: 'pool-cancel',
  help: 'give up a refresh, a growth or a creation that waits or loads; the pool stays as it was',
  parameters: { name, ...ORDERED_CHANGE },
  ...COMMON,
});

export const POOL_ROLLBACK = defineVerb({
  name: 'pool-rollback',
  help: 'give new tasks an earlier version that the node has kept; nothing is loaded',
  parameters: {
    name,
    to: {
      kind: 'value',
      type: VERSION_LABEL,
      field: 'sourceVersion',
      help: 'the label of a kept version; by default, the one that the current version replaced',
    },
    ...ORDERED_CHANGE,
  },
  ...COMMON,
});

export const POOL_VERBS = [POOL_CREATE, POOL_RESIZE, POOL_REFRESH, POOL_DELETE, POOL_CANCEL, POOL_ROLLBACK] as const;

export type PoolAction = RequestOf<(typeof POOL_VERBS)[number]>['action'];
export interface PoolRequest extends PoolFields {
  readonly verb: 'pool';
  readonly action: PoolAction;
  /**
   * A node gets a persisted pool as one `create` with `persist`, whichever actions made it what it is.
   * This is the issue time of its last refresh: content that was asked for before then is loaded again.
   */
  readonly refreshedAt?: number;
  /** The node adds this to a persisted change: MiB of `ECS_RESERVED_MEMORY` that only such a change can be given. */
  readonly leftOverMiB?: number;
}

export function sizeOf({ name, size }: PoolFields): number {
  if (size === undefined) throw new InputError(`pool "${name}" has no size; give one, such as 32GiB`);
  return size;
}

/** The pool that a `create` asks for. */
export function definitionOf(request: PoolFields): PoolDefinition {
  const { uid, gid, mode, hugePages, numa } = request;
  const keepVersions = request.keepVersions === 1 ? undefined : request.keepVersions;
  const source = contentOf(request);
  const definition = {
    size: sizeOf(request),
    source,
    uid,
    gid,
    mode,
    hugePages,
    numa,
    ...storageFields(request),
    keepVersions,
  };
  checkDefinition(definition);
  return definition;
}

function storageFields({ storage, ipcNamespace }: PoolFields): Pick<PoolDefinition, 'instanceStore' | 'ipcNamespace'> {
  if (storage === 'ipc-namespace') return { ipcNamespace: true };
  if (storage && ipcNamespace)
    throw new InputError(`storage ${storage} has no IPC namespace; ask for only one of them`);
  return storage === 'instance-store' ? { instanceStore: true } : { ipcNamespace };
}
