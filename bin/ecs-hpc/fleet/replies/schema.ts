import * as z from 'zod';
import type { ConvergenceStatus, Lack } from '../../../../lib/model/convergence';
import type { Reply } from '../../../../lib/model/features';
import type { LeavingStatus } from '../../../../lib/model/leaving';
import type {
  BootStatus,
  BootStepStatus,
  NodeState,
  ReservationStatus,
  RetirementStatus,
} from '../../../../lib/model/protocol';
import { schemaFor } from '../../../../lib/model/schema-for';
import { parseJson } from '../../aws/json';
import { openEnum, parseWhatCan, type ReadReply } from './other-releases';

/* What the nodes answer. An agent may be newer than this program, so unknown fields and values are kept. */

const figures = z.looseObject({ memoryMiB: z.number(), cpuUnits: z.number() });

const reservation = schemaFor<ReservationStatus>()(
  z.looseObject({
    name: z.string(),
    kind: openEnum<ReservationStatus['kind']>(),
    state: openEnum<ReservationStatus['state']>(),
    wanted: figures,
    held: figures,
    placeholders: z.number(),
    issuedAt: z.string().optional(),
    expiresAt: z.string().optional(),
    untilIdle: z.boolean().optional(),
    persisted: z.boolean().optional(),
    detail: z.string().optional(),
  }),
);

const retirement = schemaFor<RetirementStatus>()(
  z.looseObject({
    reason: z.string(),
    deadline: z.string(),
    openEnded: z.boolean().optional(),
    replace: z.boolean(),
    phase: openEnum<RetirementStatus['phase']>(),
  }),
);

const leaving = schemaFor<LeavingStatus>()(
  z.looseObject({
    cause: openEnum<LeavingStatus['cause']>(),
    phase: openEnum<LeavingStatus['phase']>(),
    message: z.string(),
  }),
);

const convergence = schemaFor<ConvergenceStatus>()(
  z.looseObject({
    state: openEnum<ConvergenceStatus['state']>(),
    revision: z.string().optional(),
    launchUnknown: z.boolean().optional(),
    lacks: z.array(
      z.looseObject({
        code: z.string(),
        message: z.string(),
        kind: openEnum<Lack['kind']>(),
        persisted: z.boolean().optional(),
      }),
    ),
  }),
);

const boot = schemaFor<BootStatus>()(
  z.looseObject({
    steps: z.array(
      z.looseObject({
        name: z.string(),
        startMs: z.number(),
        endMs: z.number().optional(),
        outcome: openEnum<BootStepStatus['outcome']>(),
        background: z.boolean().optional(),
        detail: z.string().optional(),
      }),
    ),
    joinedMs: z.number().optional(),
  }),
);

const CORE_STATUS = {
  capacity: z.string(),
  agent: z.looseObject({ version: z.string(), build: z.string() }),
  state: openEnum<NodeState>(),
  observedAt: z.string().optional(),
  observedAgeMs: z.number().optional(),
  host: figures,
  reservable: figures,
  reserved: figures,
  tasks: z.number(),
  fixedRoom: z.optional(z.object({ registeredMiB: z.number(), settingMiB: z.number(), unusedMiB: z.number() })),
  keptBusy: z.boolean(),
  reservations: z.array(reservation),
  retirement: retirement.optional(),
  leaving: leaving.optional(),
  convergence: convergence.optional(),
  taskMemoryCap: z.looseObject({ currentMiB: z.number(), targetMiB: z.number() }).optional(),
  boot: boot.optional(),
};

/** They come last in the JSON, after the features' fields. */
const STATUS_REMARKS = {
  problems: z.array(z.looseObject({ code: z.string(), message: z.string() })),
  omitted: z.array(z.looseObject({ part: z.string(), count: z.number() })).optional(),
};

const CORE_REPLY = {
  outcome: openEnum<Reply['outcome']>(),
  message: z.string(),
  dryRun: z.boolean().optional(),
  reservation: reservation.optional(),
  retirement: retirement.optional(),
  convergence: convergence.optional(),
};

/** The fields that a feature adds to a node's status, and to its reply to a change. */
export interface SchemaParts {
  readonly statusFields?: z.ZodRawShape;
  readonly replyFields?: z.ZodRawShape;
}

/** The intersection of the `Key` of each feature that has one. */
type Merged<Features extends readonly SchemaParts[], Key extends keyof SchemaParts> = Features extends readonly [
  infer First,
  ...infer Rest extends readonly SchemaParts[],
]
  ? (First extends Record<Key, infer Fields> ? Fields : unknown) & Merged<Rest, Key>
  : Record<never, never>;

/** The schema of a whole reply. Its type has every feature's fields, so `schemaFor` can tell if one is missing. */
export function replySchemaOf<Features extends readonly SchemaParts[]>(features: Features) {
  const merged = <Key extends keyof SchemaParts>(key: Key): Merged<Features, Key> =>
    Object.assign({}, ...features.map((feature) => feature[key]));
  const status = z.looseObject({ ...CORE_STATUS, ...merged('statusFields'), ...STATUS_REMARKS });
  return z.looseObject({ ...CORE_REPLY, status: status.optional(), ...merged('replyFields') });
}

/** Finds the reply in a run's output, which Run Command mixes with stderr and notes of its own. */
export type FindReply = (output: string) => ReadReply | undefined;

export function replyFinder(schema: z.ZodType<Reply>): FindReply {
  return (output) => {
    for (const line of output.split('\n')) {
      const found = parseWhatCan(schema, parseJson(line));
      if (found) return found.unreadable.length > 0 ? { ...found.data, unreadable: found.unreadable } : found.data;
    }
    return undefined;
  };
}
