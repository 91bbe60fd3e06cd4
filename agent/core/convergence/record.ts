import * as z from 'zod/mini';
import { NODE_PATHS } from '../../../lib/model/layout';
import type { Host } from '../../platform/host';
import { readStored } from '../../platform/stored-file';
import type { Module } from '../modules/module';
import { LaunchSpecSchema, readLaunchedSpec, specSchema } from '../state/spec';
import { APPLIED_VERSION, type Applied, type Followed, follow } from './plan';

export function readApplied(host: Host, modules: readonly Module[]): Applied | undefined {
  const schema = z.object({
    version: z.literal(APPLIED_VERSION),
    spec: specSchema(modules),
    machine: z.object({ image: z.optional(z.string()), instanceType: z.optional(z.string()) }),
    adopted: z.optional(LaunchSpecSchema),
  });
  return readStored(host, host.path(NODE_PATHS.applied), APPLIED_VERSION, schema);
}

/** The spec that the node works to: the launched one, with all that it can follow of the applied one. */
export function readSpecs(host: Host, modules: readonly Module[]): Followed {
  return follow(readLaunchedSpec(host, modules), readApplied(host, modules), modules);
}
