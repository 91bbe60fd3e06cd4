import * as z from 'zod/mini';
import { NODE_PATHS } from '../../../lib/model/layout';
import { writeAtomically } from '../../platform/files';
import type { Host } from '../../platform/host';
import { readStored } from '../../platform/stored-file';

const VERSION = 1;

const HeldAtBoot = z.object({
  version: z.literal(VERSION),
  /** MiB by the name of their claim. */
  memory: z.record(z.string(), z.int().check(z.gte(0))),
});

/** What the first boot added to `ECS_RESERVED_MEMORY`. ECS keeps that size for good, so it is written only once. */
export type HeldAtBoot = Readonly<z.infer<typeof HeldAtBoot>>;

export function readHeldAtBoot(host: Host): Readonly<Record<string, number>> | undefined {
  return readStored(host, host.path(NODE_PATHS.heldAtBoot), VERSION, HeldAtBoot)?.memory;
}

export function writeHeldAtBoot(host: Host, memory: HeldAtBoot['memory']): void {
  writeAtomically(host.path(NODE_PATHS.heldAtBoot), `${JSON.stringify({ version: VERSION, memory })}\n`);
}
