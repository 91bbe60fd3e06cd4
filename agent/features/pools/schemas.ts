import * as z from 'zod/mini';
import type { PoolsSpecPart } from '../../../lib/model/features/pools';
import { MAX_MODE, MAX_OWNER_ID, NUMA_PATTERN } from '../../../lib/model/features/pools/spec';
import { NAME_PATTERN } from '../../../lib/model/names';
import { MAX_AMOUNT, MIN_MEMORY_MIB } from '../../../lib/model/quantities';
import { schemaFor } from '../../../lib/model/schema-for';
import { openEnum } from '../../platform/stored-file';
import { Content, LiveSource } from './source-schema';

/* What is read from the spec, the state and the versions' own files. Add only optional fields. */

const between = (least: number, most: number) => z.int().check(z.gte(least), z.lte(most));
const matching = (pattern: RegExp) => z.string().check(z.regex(pattern));
export const name = matching(new RegExp(NAME_PATTERN));
const size = between(MIN_MEMORY_MIB, MAX_AMOUNT);
export const flag = z.optional(z.boolean());

const mountOptions = {
  uid: z.optional(between(0, MAX_OWNER_ID)),
  gid: z.optional(between(0, MAX_OWNER_ID)),
  mode: z.optional(between(0, MAX_MODE)),
  hugePages: flag,
  numa: z.optional(matching(NUMA_PATTERN)),
  ipcNamespace: flag,
};

const Definition = z.object({
  size,
  source: z.optional(Content),
  ...mountOptions,
  // The kernel judges a policy that we do not know, and a load fails if it refuses.
  numa: z.optional(z.string()),
  instanceStore: flag,
  keepVersions: z.optional(z.int()),
});

const PoolsSpec = z.object({
  standing: z.record(name, Definition),
  liveSources: z.optional(z.readonly(z.array(LiveSource))),
  liveLoaders: flag,
  liveIpcNamespaces: flag,
});

export const PoolsSpecPartSchema = schemaFor<PoolsSpecPart>()(z.object({ pools: z.optional(PoolsSpec) }));

export const target = {
  /** The issue time of the create, refresh or deploy that asked for it; 0 for what the node was launched with. */
  generation: z.number(),
  definition: Definition,
  /** A deploy asked for it. */
  fromStack: flag,
};

const Wanted = z.object({
  ...target,
  /** The issue time of the request that went back to it, if it is an earlier version. */
  askedAt: z.optional(z.number()),
});

const DesiredPool = z.object({
  name,
  /** Of the newest request. A deleted name is remembered, so that a late request cannot revive it. */
  issuedAt: z.number(),
  /** Of the newest request, to tell a second copy of it. The first release refuses any action that it did not have. */
  action: z.optional(openEnum(['create', 'resize', 'refresh', 'delete'])),
  /** The newest request was a `cancel`, which `action` therefore cannot say. */
  cancelled: flag,
  /** It was a `rollback`, for which `action` says `refresh`. */
  rolledBack: flag,
  /** What tasks have been given. It is loaded again after a reboot. */
  current: z.optional(Wanted),
  /** What takes its place once it is loaded. */
  next: z.optional(Wanted),
  /** What `current` was until a deploy replaced it. Tasks that ask for its label still get it. */
  previous: z.optional(z.object(target)),
  /** What `current` has been, newest first, as far as `keepVersions` and the room allow. `previous` may be among them. */
  kept: z.optional(z.array(z.object({ generation: target.generation, definition: Definition }))),
  /** The last deploy that changed the pool. Without one, the stack says what it said at the node's launch. */
  stack: z.optional(
    z.object({
      /** When the node first saw it, as an issue time. */
      since: z.number(),
      definition: z.optional(Definition),
      /** It took the pool out of the stack, and no operator has taken that over since. */
      removed: flag,
    }),
  ),
  /** Since when, on the steady clock, no task has used the versions that the stack no longer has. */
  unusedSince: z.optional(z.number()),
  /** The newest request was stored for the whole capacity. */
  origin: z.optional(openEnum(['persisted'])),
  failure: z.optional(z.string()),
  /** The failure took away a pool that tasks had been given. */
  lost: flag,
});

export const PoolsStatePart = z.object({
  /** The newest request for each pool. What the pools hold is among the claims. */
  pools: z.optional(z.array(DesiredPool)),
});

/** What is wanted under one pool's name. */
export type DesiredPool = Readonly<z.infer<typeof DesiredPool>>;
export type PoolsStatePart = Readonly<z.infer<typeof PoolsStatePart>>;
export type Target = NonNullable<DesiredPool['current']>;
