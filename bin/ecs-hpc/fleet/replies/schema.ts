import * as z from 'zod';
import { CAPACITY_RECORD_VERSION, type CapacityRecord } from '../../../../lib/model/capacity-record';
import type { Reply } from '../../../../lib/model/features';
import type { NodeState, ReservationStatus, RetirementStatus } from '../../../../lib/model/protocol';
import { CORE_VERBS } from '../../../../lib/model/verbs/core';
import { cpuStatus } from '../../commands/status/cpu/feature';
import { gpuStatusSchema } from '../../commands/status/gpu/feature';
import { openEnum, parseWhatCan, type Unreadable, UPGRADE_CLI } from './other-releases';
import { partitionStatusSchema } from '../../commands/partition/feature';
import { poolStatusSchema } from '../../commands/pool/status';

/* What the stack and the nodes wrote. Either may be newer than this program, so unknown fields and values are kept. */

const figures = z.looseObject({ memoryMiB: z.number(), cpuUnits: z.number() });

const reservation = z.looseObject({
  name: z.string(),
  kind: openEnum<ReservationStatus['kind']>(),
  state: openEnum<ReservationStatus['state']>(),
  wanted: figures,
  held: figures,
  placeholders: z.number(),
  issuedAt: z.string().optional(),
  expiresAt: z.string().optional(),
  untilIdle: z.boolean().optional(),
  detail: z.string().optional(),
});

const retirement = z.looseObject({
  reason: z.string(),
  deadline: z.string(),
  replace: z.boolean(),
  phase: openEnum<RetirementStatus['phase']>(),
});

const nodeStatus = z.looseObject({
  capacity: z.string(),
  agent: z.looseObject({ version: z.string(), build: z.string() }),
  state: openEnum<NodeState>(),
  observedAt: z.string().optional(),
  observedAgeMs: z.number().optional(),
  host: figures,
  reservable: figures,
  reserved: figures,
  tasks: z.number(),
  keptBusy: z.boolean(),
  reservations: z.array(reservation),
  pools: z.array(poolStatusSchema).optional(),
  partition: partitionStatusSchema.optional(),
  retirement: retirement.optional(),
  taskMemoryCap: z.looseObject({ currentMiB: z.number(), targetMiB: z.number() }).optional(),
  cpus: cpuStatus.optional(),
  gpu: gpuStatusSchema.optional(),
  problems: z.array(z.looseObject({ code: z.string(), message: z.string() })),
  omitted: z.array(z.looseObject({ part: z.string(), count: z.number() })).optional(),
});

const reply = z.looseObject({
  outcome: openEnum<Reply['outcome']>(),
  message: z.string(),
  dryRun: z.boolean().optional(),
  reservation: reservation.optional(),
  retirement: retirement.optional(),
  status: nodeStatus.optional(),
  pool: poolStatusSchema.optional(),
  partition: partitionStatusSchema.optional(),
});

const capacityRecord = z.looseObject({
  version: z.literal(CAPACITY_RECORD_VERSION),
  capacity: z.string(),
  autoScalingGroup: z.string(),
  logGroup: z.string(),
  agentBuild: z.string(),
  documents: z.looseRecord(z.enum(CORE_VERBS.map(({ name }) => name)), z.string()),
});

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function parse<T>(schema: z.ZodType<T>, text: string): T | undefined {
  return schema.safeParse(parseJson(text)).data;
}

/** A reply as this program could read it. */
export interface ReadReply extends Reply {
  /** What was taken out of it, since it has a form that this program does not know. */
  readonly unreadable?: readonly Unreadable[];
}

/** Finds the reply in a run's output, which Run Command mixes with stderr and notes of its own. */
export function findReply(output: string): ReadReply | undefined {
  for (const line of output.split('\n')) {
    const found = parseWhatCan(reply, parseJson(line));
    if (found) return found.unreadable.length > 0 ? { ...found.data, unreadable: found.unreadable } : found.data;
  }
  return undefined;
}

export function parseCapacityRecord(text: string): CapacityRecord | undefined {
  return parse(capacityRecord, text);
}

/** Why a record could not be parsed, and the fix. It follows the parameter's name. */
export function whyUnreadable(kind: string, text: string, knownVersion: number): string {
  const version = parse(z.object({ version: z.number() }), text)?.version ?? knownVersion;
  return version > knownVersion
    ? `is a ${kind} record of version ${version}, and this ecs-hpc reads up to ${knownVersion}; ${UPGRADE_CLI}`
    : `is not a ${kind} record; if it was edited, restore it, and otherwise ${UPGRADE_CLI}`;
}
