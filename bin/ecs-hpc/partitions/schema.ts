import * as z from 'zod';
import type { PartitionStatus } from '../../../lib/model/features/partitions/status';
import { openEnum } from '../other-releases';

export const partitionStatusSchema = z.looseObject({
  name: z.string(),
  kind: openEnum<PartitionStatus['kind']>(),
  state: openEnum<PartitionStatus['state']>(),
  issuedAt: z.string().optional(),
  expiresAt: z.string().optional(),
  foreignTaskCount: z.number(),
  foreignTasks: z.array(z.looseObject({ taskId: z.string(), family: z.string() })),
});
