import * as z from 'zod/mini';
import { IMAGE_PATTERN, NAME_PATTERN } from '../../../lib/model/names';
import { MAX_AMOUNT, MIN_MEMORY_MIB } from '../../../lib/model/quantities';

/* A pool's source, as it is stored. Add only optional fields. */

const flag = z.optional(z.boolean());
const words = z.optional(z.readonly(z.array(z.string())));

const Secret = z.object({ arn: z.string(), field: z.optional(z.string()) });

const Loader = z.object({
  image: z.string().check(z.regex(IMAGE_PATTERN)),
  entryPoint: words,
  command: words,
  environment: z.optional(z.record(z.string(), z.string())),
  secrets: z.optional(z.record(z.string(), Secret)),
  memory: z.optional(z.int().check(z.gte(MIN_MEMORY_MIB), z.lte(MAX_AMOUNT))),
  hostNetwork: flag,
});

export const LiveSource = z.object({
  s3: z.optional(z.string()),
  hub: z.optional(z.object({ endpoint: z.optional(z.string()), token: z.optional(Secret) })),
  anonymous: flag,
  requesterPays: flag,
});

export const Content = z.object({
  ...LiveSource.shape,
  loader: z.optional(Loader),
  include: words,
  exclude: words,
  version: z.optional(z.string().check(z.regex(new RegExp(NAME_PATTERN)))),
});
