import * as z from 'zod/mini';
import { writeAtomically } from './files';
import type { Host } from './host';
import { readBootId } from './host-facts';
import { readStored } from './stored-file';

const VERSION = 1;

export interface BootRecord<T> {
  /** Nothing if it is absent, unusable or from another boot. */
  read(): T | undefined;
  write(content: T): void;
}

/** A record in /run, which needs no room on disk and ends with the boot. */
export function bootRecord<T>(host: Host, name: string, content: z.ZodMiniType<T>): BootRecord<T> {
  const file = host.path(`/run/ecs-hpc/${name}.json`);
  const bootId = readBootId(host);
  const schema = z.object({ version: z.literal(VERSION), bootId: z.string(), content });
  let stored: { readonly bootId: string; readonly content?: T } | undefined;
  return {
    read() {
      stored = readStored(host, file, VERSION, schema);
      return stored?.bootId === bootId ? stored.content : undefined;
    },
    write: (next) =>
      writeAtomically(file, `${JSON.stringify({ ...stored, version: VERSION, bootId, content: next })}\n`),
  };
}
