import * as fs from 'node:fs';
import * as z from 'zod/mini';
import { NODE_PATHS } from '../../../lib/model/layout';
import { writeAtomically } from '../../platform/files';
import type { Host } from '../../platform/host';
import { readStored } from '../../platform/stored-file';
import type { Module } from '../modules/module';
import { LaunchSpecSchema, readLaunchedSpec, specSchema } from '../state/spec';
import { lockHolders, UPGRADE_LOCK } from '../upgrade/lock';
import type { Followed } from './followed';
import { APPLIED_VERSION, type Applied, follow } from './plan';

/**
 * A spec is on trial until a daemon has stayed up with it. It counts only while the process that tries it is alive,
 * so that a cancelled Run Command or a reboot cannot leave the node with a spec that crashes the daemon.
 */
const trialFile = (host: Host, pid: number) => host.path(`/run/ecs-hpc/trial-${pid}.json`);

function read(host: Host, file: string, modules: readonly Module[]): Applied | undefined {
  const spec = specSchema(modules);
  const schema = z.object({
    version: z.literal(APPLIED_VERSION),
    spec,
    before: z.optional(spec),
    machine: z.object({
      image: z.optional(z.string()),
      instanceType: z.optional(z.string()),
      attributes: z.optional(z.readonly(z.array(z.string()))),
    }),
    adopted: z.optional(LaunchSpecSchema),
    changedAttributes: z.optional(z.readonly(z.array(z.string()))),
  });
  return readStored(host, file, APPLIED_VERSION, schema);
}

export function readApplied(host: Host, modules: readonly Module[]): Applied | undefined {
  const trials = lockHolders(host.path(UPGRADE_LOCK)).map((pid) => read(host, trialFile(host, pid), modules));
  return trials.find(Boolean) ?? read(host, host.path(NODE_PATHS.applied), modules);
}

/** The spec that the node works to: the launched one, with all that it can follow of the applied one. */
export function readSpecs(host: Host, modules: readonly Module[]): Followed {
  return follow(readLaunchedSpec(host, modules), readApplied(host, modules), modules);
}

/** Daemons that start during `trial` get `applied`. It is stored only if that succeeds. The caller holds the lock. */
export async function storeAfterTrial(host: Host, applied: Applied, trial: () => Promise<void>): Promise<void> {
  const text = `${JSON.stringify(applied)}\n`;
  const file = trialFile(host, process.pid);
  writeAtomically(file, text);
  try {
    await trial();
    writeAtomically(host.path(NODE_PATHS.applied), text);
  } finally {
    fs.rmSync(file, { force: true });
  }
}
