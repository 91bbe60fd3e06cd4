import * as z from 'zod/mini';
import type { NodeSpec } from '../../../lib/model/features';
import { NODE_PATHS } from '../../../lib/model/layout';
import { SPEC_VERSION } from '../../../lib/model/spec';
import { CpuSpecSchema } from '../../features/cpu/spec';
import { GpuSpecSchema } from '../../features/gpu/spec';
import { HardwareSpecSchema } from '../../features/hardware/spec';
import { PartitionSpecSchema } from '../../features/partitions/schemas';
import { PoolsSpec } from '../../features/pools/schemas';
import { describeError, NewerFormatError, UnusableFileError } from '../../platform/errors';
import { readIfPresent, writeAtomically } from '../../platform/files';
import type { Host } from '../../platform/host';
import { openEnum, parseVersioned, readStored } from '../../platform/stored-file';

const Spec: z.ZodMiniType<NodeSpec> = z.object({
  version: z.literal(SPEC_VERSION),
  region: z.string(),
  cluster: z.string(),
  capacity: z.string(),
  logGroup: z.string(),
  reservations: z.array(z.object({ name: z.string(), memory: z.int(), cpu: z.int() })),
  placeholder: z.object({
    image: z.string(),
    liveFamily: z.string(),
    standingFamily: z.string(),
    served: z.optional(z.boolean()),
  }),
  startupTimeoutMs: z.number(),
  onStartupFailure: openEnum(['replace', 'keep']),
  drainTimeoutMs: z.number(),
  enforceReservations: z.boolean(),
  pools: z.optional(PoolsSpec),
  partition: z.optional(PartitionSpecSchema),
  gpu: z.optional(GpuSpecSchema),
  hardware: z.optional(HardwareSpecSchema),
  cpu: z.optional(CpuSpecSchema),
});

/** The spec that the daemon last started with in this boot. */
const COPY = '/run/ecs-hpc/spec.json';

function parseSpec(file: string): NodeSpec {
  const text = readIfPresent(file);
  if (text === undefined) throw new Error('it does not exist');
  return parseVersioned(file, text, SPEC_VERSION, Spec);
}

/** A node cannot do without its spec, so a damaged one stays where it is, and this boot's copy stands in. */
export function readSpec(host: Host): NodeSpec {
  const file = host.path(NODE_PATHS.spec);
  try {
    return parseSpec(file);
  } catch (error) {
    if (error instanceof NewerFormatError) throw error;
    const trouble = `cannot read the spec that user data writes to ${file}: ${describeError(error)}`;
    const copy = readStored(host, host.path(COPY), SPEC_VERSION, Spec);
    if (!copy) throw new UnusableFileError(trouble);
    const message = `${trouble}; ${host.path(COPY)} stands in until a reboot, so copy it there and restart the agent`;
    host.damagedFiles.report(file, message, Number.POSITIVE_INFINITY);
    return copy;
  }
}

export function keepCopyOfSpec(host: Host, spec: NodeSpec): void {
  const copy = host.path(COPY);
  try {
    writeAtomically(copy, `${JSON.stringify(spec)}\n`);
  } catch (error) {
    host.damagedFiles.report(copy, `cannot write ${copy}: ${describeError(error)}`);
  }
}
