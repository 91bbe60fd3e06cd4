import { InputError, MAX_AMOUNT } from '../../quantities';
import { ORDERED_CHANGE, PERSIST, SWITCH } from '../../verbs/values';
import { defineVerb, type FieldsOf, MINUTE_MS, type RequestOf } from '../../verbs/verb';
import { PERSISTED_POOL } from './persisted';
import { checkDefinition, type PoolDefinition } from './spec';
import {
  HUGE_PAGES,
  IMAGE,
  MODE,
  NUMA_POLICY,
  ownerId,
  POOL_NAME,
  POOL_SIZE,
  S3_URL,
  SOURCE_VERSION,
  WORDS,
} from './values';

/** The longest repetition that SSM's patterns can state. */
const LONG = { maxLength: 1000 } as const;
const HOW_TO_ENCODE = "Write characters other than letters, digits and _.,:+/=@- as in a URL, such as %27 for '.";

const name = {
  kind: 'name',
  type: POOL_NAME,
  help: "the pool's name",
  description: 'The name of the pool, such as weights.',
} as const;

const size = { kind: 'value', type: POOL_SIZE, help: "the pool's whole size, such as 32GiB" } as const;

const CONTENT = {
  source: {
    kind: 'value',
    type: S3_URL,
    field: 's3',
    help: 'an object, or a prefix that ends in a slash, such as s3://bucket/llm/v3/',
    description: `An object, or a prefix that ends in a slash, such as s3://bucket/llm/v3/. ${HOW_TO_ENCODE}`,
    isEncoded: true,
    ...LONG,
  },
  sourceVersion: {
    kind: 'value',
    type: SOURCE_VERSION,
    help: 'a label for the content that tasks can insist on, such as v3',
  },
  image: {
    kind: 'value',
    type: IMAGE,
    help: 'a container that fills /pool, after the source if there is one',
    ...LONG,
  },
} as const;

const command = {
  kind: 'words',
  type: WORDS,
  help: "the image's command",
  description: `The image's command, in words parted by spaces. ${HOW_TO_ENCODE}`,
  isEncoded: true,
  ...LONG,
} as const;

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
  command,
  ...PERSISTABLE_CHANGE,
} as const;

/** Every other action has some of these. */
type PoolFields = FieldsOf<typeof CREATION>;

const COMMON = { enabledBy: 'livePools', patienceMs: 3.5 * MINUTE_MS, ecsCost: 'placeholders' } as const;
const bySize = ({ size = 0 }: Pick<PoolFields, 'size'>) => ({ memory: size, cpu: 0 });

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

export const POOL_VERBS = [POOL_CREATE, POOL_RESIZE, POOL_REFRESH, POOL_DELETE, POOL_CANCEL] as const;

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
  const { s3, sourceVersion: version, image, command, uid, gid, mode, hugePages, numa, ipcNamespace } = request;
  if (command && !image) throw new InputError('a command needs an image to run in; give one, or leave the command out');
  if (version && !s3 && !image) throw new InputError('a source version needs a source; give one, or leave it out');
  const source = s3 || image ? { s3, loader: image ? { image, command } : undefined, version } : undefined;
  const definition = { size: sizeOf(request), source, uid, gid, mode, hugePages, numa, ipcNamespace };
  checkDefinition(definition);
  return definition;
}
