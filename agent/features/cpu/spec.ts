import * as z from 'zod/mini';
import type { CpuSpecPart } from '../../../lib/model/features/cpu';
import type { CpuSpec } from '../../../lib/model/features/cpu/spec';
import { schemaFor } from '../../../lib/model/schema-for';

const flag = z.optional(z.boolean());
const list = z.optional(z.string().check(z.regex(/^\d+(-\d+)?(,\d+(-\d+)?)*$/)));

const Near = z.union([
  z.object({ kind: z.enum(['gpu', 'efa']) }),
  z.object({ kind: z.literal('pci'), vendor: z.string(), deviceClass: z.optional(z.string()) }),
  z.object({ kind: z.enum(['pool', 'class']), name: z.string() }),
]);

export const CpuSpecSchema = schemaFor<CpuSpec>()(
  z.object({
    system: z.optional(z.object({ count: z.int().check(z.positive()), list })),
    classes: z.array(
      z.object({
        name: z.string(),
        near: z.optional(z.array(Near)),
        hideHyperthreads: flag,
        spread: flag,
        bindMemory: flag,
        preferIsolated: flag,
        preferKind: z.optional(z.enum(['performance', 'efficiency'])),
        preferCpus: list,
      }),
    ),
  }),
);

export const CpuSpecPartSchema = schemaFor<CpuSpecPart>()(z.object({ cpu: z.optional(CpuSpecSchema) }));
