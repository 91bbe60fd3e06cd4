import * as z from 'zod/mini';
import { openEnum } from '../../platform/stored-file';
import { flag, name, target } from './schemas';

export const MANIFEST_VERSION = 1;
/** `retired`: no new task can get it. `detached`: unmounted too, so only its users keep it. */
export const PHASES = ['loading', 'loaded', 'failed', 'retired', 'detached'] as const;

/** One version of a pool on the machine. It is written before any memory is taken, and removed once all is free. */
export const Manifest = z.object({
  version: z.literal(MANIFEST_VERSION),
  id: z.string(),
  name,
  ...target,
  phase: openEnum(PHASES),
  failure: z.optional(z.string()),
  /** Tasks may have been given it. */
  served: flag,
  /** It was published, and is kept from new tasks until the pool's memory is held again. */
  withheld: flag,
  /** Another version has the pool's name, and this one only its label. */
  superseded: flag,
  /** Its number of files is limited, which the first release did not do. */
  bounded: flag,
  /** This record was pieced together, so a loader may have been left running. */
  restored: flag,
  /** A resize began, so the real size may be smaller than the definition's. */
  resizing: flag,
  /** The node is leaving, and does not wait for its users. */
  letGo: flag,
  /** The memory that it took when it was loaded, or else when it was unmounted. */
  loadedBytes: z.optional(z.number()),
  /** Of its files on the instance store, when they were sealed. */
  fingerprint: z.optional(z.string()),
  /** Objects of its source that it lacks, since a later key had the same path. */
  replacedFiles: z.optional(z.number()),
});

export type Manifest = Readonly<z.infer<typeof Manifest>>;
