import * as z from 'zod/mini';
import { NewerFormatError } from '../errors';
import { readIfPresent, writeAtomically } from '../host/files';
import type { Host } from '../host/host';
import { readBootId } from '../host/machine';
import { parseVersioned } from '../host/stored-file';

/* What is known of the GPUs in this boot. It is kept in /run, which needs no room on disk and ends with the boot. */

const VERSION = 1;

const Arrival = z.object({
  expected: z.int(),
  /** The instance's type, if the spec does not say what to expect of it. */
  unknownType: z.optional(z.string()),
  /** Set if the node carried on without all of its GPUs: the PCI addresses of those that worked. */
  carriedOnWith: z.optional(z.array(z.string())),
  /** Whether ecs-init's list has been accepted. */
  verified: z.optional(z.boolean()),
  /** Why it was last refused. */
  listRefusal: z.optional(z.string()),
});

const Verdict = z.object({
  fault: z.optional(z.object({ code: z.string(), message: z.string(), at: z.number() })),
  registered: z.optional(z.int()),
});

/** Written by the steps before the ECS agent starts. */
export type Arrival = Readonly<z.infer<typeof Arrival>>;
/** Written by the daemon. */
export type Verdict = Readonly<z.infer<typeof Verdict>>;

export interface BootRecord<T> {
  /** Nothing if it is absent, damaged or from another boot. Throws if it is from a later release. */
  read(): T | undefined;
  write(content: T): void;
}

function bootRecord<T>(host: Host, name: string, content: z.ZodMiniType<T>): BootRecord<T> {
  const file = host.path(`/run/ecs-hpc/${name}.json`);
  const bootId = readBootId(host);
  const schema = z.object({ version: z.literal(VERSION), bootId: z.literal(bootId), content });
  return {
    read() {
      try {
        return (parseVersioned(file, readIfPresent(file) ?? '', VERSION, schema) as { content: T }).content;
      } catch (error) {
        if (error instanceof NewerFormatError) throw error;
        return undefined;
      }
    },
    write: (next) => writeAtomically(file, `${JSON.stringify({ version: VERSION, bootId, content: next })}\n`),
  };
}

export const arrivalRecord = (host: Host): BootRecord<Arrival> => bootRecord(host, 'gpu-arrival', Arrival);
export const verdictRecord = (host: Host): BootRecord<Verdict> => bootRecord(host, 'gpu-verdict', Verdict);
