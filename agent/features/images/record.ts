import * as z from 'zod/mini';
import type { ImageStatus } from '../../../lib/model/features/images/status';
import { schemaFor } from '../../../lib/model/schema-for';
import { bootRecord } from '../../platform/boot-record';
import type { Host } from '../../platform/host';
import { openEnum } from '../../platform/stored-file';

/** The last try at one image. */
export interface Attempt extends ImageStatus {
  /** Docker did not have it before. */
  readonly isOurs?: boolean;
  /** The list that it was skipped in. */
  readonly among?: string;
}

/** Shared by the boot's background process and the daemon. Only the holder of the prefetch lock writes it. */
export interface Prefetches {
  readonly attempts: readonly Attempt[];
}

const PrefetchesSchema = schemaFor<Prefetches>()(
  z.object({
    attempts: z.array(
      z.object({
        image: z.string(),
        state: openEnum(['waiting', 'pulling', 'pulled', 'skipped', 'failed']),
        tookMs: z.optional(z.number()),
        message: z.optional(z.string()),
        isOurs: z.optional(z.boolean()),
        among: z.optional(z.string()),
      }),
    ),
  }),
);

export const prefetchRecord = (host: Host) => bootRecord<Prefetches>(host, 'prefetches', PrefetchesSchema);
