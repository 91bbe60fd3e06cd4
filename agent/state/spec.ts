import * as fs from 'node:fs';
import * as z from 'zod/mini';
import { NODE_PATHS } from '../../lib/model/layout';
import { type NodeSpec, SPEC_VERSION } from '../../lib/model/spec';
import { CpuSpecSchema } from '../cpu/spec';
import { describeError, NewerFormatError } from '../errors';
import { GpuSpecSchema } from '../gpu/spec';
import { HardwareSpecSchema } from '../hardware/spec';
import type { Host } from '../host/host';
import { parseVersioned } from '../host/stored-file';
import { PartitionSpecSchema } from '../partitions/schemas';
import { PoolsSpec } from '../pools/schemas';

const Spec: z.ZodMiniType<NodeSpec> = z.object({
  version: z.literal(SPEC_VERSION),
  region: z.string(),
  cluster: z.string(),
  capacity: z.string(),
  logGroup: z.string(),
  reservations: z.array(z.object({ name: z.string(), memory: z.int(), cpu: z.int() })),
  placeholder: z.object({ image: z.string(), liveFamily: z.string(), standingFamily: z.string() }),
  startupTimeoutMs: z.number(),
  onStartupFailure: z.enum(['replace', 'keep']),
  drainTimeoutMs: z.number(),
  enforceReservations: z.boolean(),
  pools: z.optional(PoolsSpec),
  partition: z.optional(PartitionSpecSchema),
  gpu: z.optional(GpuSpecSchema),
  hardware: z.optional(HardwareSpecSchema),
  cpu: z.optional(CpuSpecSchema),
});

export function readSpec(host: Host): NodeSpec {
  const file = host.path(NODE_PATHS.spec);
  try {
    return parseVersioned(file, fs.readFileSync(file, 'utf8'), SPEC_VERSION, Spec);
  } catch (error) {
    if (error instanceof NewerFormatError) throw error;
    throw new Error(`cannot read the spec that user data writes to ${file}: ${describeError(error)}`);
  }
}
