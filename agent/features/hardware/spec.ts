import * as z from 'zod/mini';
import type { HardwareSpec } from '../../../lib/model/features/hardware/spec';

export const HardwareSpecSchema: z.ZodMiniType<HardwareSpec> = z.object({
  efaDevices: z.optional(z.int()),
  hugePagesMiB: z.optional(z.int()),
  instanceStore: z.optional(z.object({ minDisks: z.int() })),
  hyperthreadsOff: z.optional(z.boolean()),
});
