import * as z from 'zod/mini';
import type { HardwareSpecPart } from '../../../lib/model/features/hardware';
import type { HardwareSpec } from '../../../lib/model/features/hardware/spec';
import { schemaFor } from '../../../lib/model/schema-for';

const HardwareSpecSchema = schemaFor<HardwareSpec>()(
  z.object({
    efaDevices: z.optional(z.int()),
    hugePagesMiB: z.optional(z.int()),
    instanceStore: z.optional(z.object({ minDisks: z.int() })),
    dockerOnInstanceStore: z.optional(z.boolean()),
    hyperthreadsOff: z.optional(z.boolean()),
  }),
);

export const HardwareSpecPartSchema = schemaFor<HardwareSpecPart>()(
  z.object({ hardware: z.optional(HardwareSpecSchema) }),
);
