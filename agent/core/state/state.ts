import * as z from 'zod/mini';
import { openEnum } from '../../platform/stored-file';

/*
 * What the agent keeps on disk, to which each module may add fields. Every later release must open it: add only
 * optional fields, or raise the version and migrate. Amounts are MiB and CPU units.
 * Times are epoch milliseconds: on the wall clock for issue times and leases, and otherwise on the steady clock.
 */

export const STATE_VERSION = 1;

const claimFields = {
  name: z.string(),
  memory: z.int(),
  cpu: z.int(),
  issuedAt: z.number(),
  expiresAt: z.optional(z.number()),
  /** `busy` once a task has been seen since the request. */
  untilIdle: z.optional(openEnum(['armed', 'busy'])),
  /** Why both amounts are zero. An ended name is remembered so that a late request cannot revive it. */
  ended: z.optional(openEnum(['released', 'expired', 'idle', 'draining', 'refused'])),
  /** Pieced together from running placeholders after the state was lost. */
  recovered: z.optional(z.boolean()),
  /** What it keeps if the rest can never fit: what the name held before, or what its owner has in use. */
  floor: z.optional(z.object({ memory: z.int(), cpu: z.int() })),
  /** The part of its memory that its owner needs only for a while, and will give back unasked. */
  passingMemory: z.optional(z.int()),
  /** Absent if it was made on this node alone. Any other, a replacement would hold too, so it keeps no idle node. */
  origin: z.optional(openEnum(['stack', 'persisted'])),
};

const Claim = z.object({
  ...claimFields,
  /** An all-or-nothing request that is not decided yet. */
  trial: z.optional(z.object({ previous: z.object(claimFields), deadline: z.number() })),
});

const Slice = z.object({
  arn: z.string(),
  name: z.string(),
  resource: openEnum(['memory', 'cpu']),
  size: z.int(),
  bootId: z.string(),
  /** When it was started or, once `stop` is set, when that last changed. */
  since: z.number(),
  /** Written before StopTask is called. From then on the slice never counts as held. */
  stop: z.optional(openEnum(['recorded', 'acknowledged'])),
});

const Retirement = z.object({
  reason: z.string(),
  deadline: z.number(),
  replace: z.boolean(),
  drainedAt: z.optional(z.number()),
  handedOver: z.optional(z.boolean()),
});

const Standing = z.object({
  /** The claims that have a share of `ECS_RESERVED_MEMORY`. The rest of it is the standing reservations'. */
  credit: z.array(z.object({ name: z.string(), memory: z.int() })),
  /** What each standing reservation has held in full. It keeps that before any other grows. */
  had: z.array(z.object({ name: z.string(), memory: z.int(), cpu: z.int() })),
  /** The node holds the room of the DAEMON service's placeholder itself, for the rest of its life. */
  takenOver: z.optional(z.boolean()),
});

/** A drain that the node began for having no work, and undoes if it stays. */
const DepartureRecord = z.object({
  cause: openEnum(['idle', 'outdated', 'emptied']),
  containerInstance: z.string(),
  /** Someone else had drained it, so it is not set ACTIVE again. */
  wasDraining: z.boolean(),
});

export const State = z.object({
  version: z.literal(STATE_VERSION),
  /** The claims: the newest request for each name, least recently changed first. */
  intents: z.array(Claim),
  /** Requests issued up to this time cannot be ordered, because what came after them is forgotten. */
  forgottenUpTo: z.number(),
  slices: z.array(Slice),
  /** Absent while the node's room is shared as it was at the launch. */
  standing: z.optional(Standing),
  retirement: z.optional(Retirement),
  departure: z.optional(DepartureRecord),
  /** The last boot in which the node joined: it registered, and ran its standing placeholder if it has one. */
  joinedBoot: z.optional(z.string()),
  /** Set when an unreadable state file was put aside. */
  damage: z.optional(z.object({ at: z.number(), message: z.string() })),
});

/** What is wanted under one name. */
export type Claim = Readonly<z.infer<typeof Claim>>;
/** One placeholder task, which holds part of a live reservation. */
export type Slice = Readonly<z.infer<typeof Slice>>;
export type Retirement = Readonly<z.infer<typeof Retirement>>;
export type Standing = Readonly<z.infer<typeof Standing>>;
export type DepartureRecord = Readonly<z.infer<typeof DepartureRecord>>;
export type State = Readonly<z.infer<typeof State>>;

export const EMPTY_STATE: State = { version: STATE_VERSION, intents: [], forgottenUpTo: 0, slices: [] };
