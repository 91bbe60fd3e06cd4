import * as z from 'zod';
import { describeProgress, describeReplaced, type PoolStatus } from '../../../../lib/model/features/pools/status';
import { formatMemory } from '../../../../lib/model/quantities';
import { openEnum } from '../../fleet/replies/other-releases';
import type { Cell, Tint } from '../../output/style';

export const poolStatusSchema = z.looseObject({
  name: z.string(),
  kind: openEnum<PoolStatus['kind']>(),
  state: openEnum<PoolStatus['state']>(),
  mountable: z.boolean(),
  sizeMiB: z.number().optional(),
  source: z.string().optional(),
  sourceVersion: z.string().optional(),
  writable: z.boolean().optional(),
  ipcNamespace: z.boolean().optional(),
  usedMiB: z.number().optional(),
  replacedFiles: z.number().optional(),
  reservedMiB: z.number(),
  unreservedMiB: z.number().optional(),
  discarding: z.boolean().optional(),
  retiredVersions: z.number(),
  retiredUsers: z.number(),
  progress: z.looseObject({ files: z.number(), bytes: z.number(), totalBytes: z.number() }).optional(),
  issuedAt: z.string().optional(),
  failure: z.string().optional(),
  detail: z.string().optional(),
});

export const POOL_HEAD = ['INSTANCE', 'POOL', 'KIND', 'STATE', 'USED', 'SIZE', 'VERSION', 'SOURCE'];

const TINTS: Record<PoolStatus['state'], Tint> = {
  waiting: 'yellow',
  loading: 'yellow',
  ready: 'green',
  deleting: 'yellow',
  failed: 'red',
};

const memory = (mib: number | undefined) => (mib === undefined ? '-' : formatMemory(mib));

export function poolRows(instanceId: string, pools: readonly PoolStatus[] = []): Cell[][] {
  return pools.map(({ name, kind, state, progress, usedMiB, sizeMiB, sourceVersion, source }) => [
    instanceId,
    name,
    kind,
    { text: progress ? `${state} ${describeProgress(progress)}` : state, tint: TINTS[state] ?? 'yellow' },
    memory(usedMiB),
    memory(sizeMiB),
    sourceVersion ?? '-',
    source ?? '-',
  ]);
}

export function poolNotes(pools: readonly PoolStatus[] = []): string[] {
  return pools.flatMap(({ name, state, failure, detail, replacedFiles }) => [
    ...(failure ? [`The last change to pool "${name}" failed: ${failure}`] : []),
    ...(detail ? [`Pool "${name}" is ${state}, ${detail}`] : []),
    ...(replacedFiles ? [`Pool "${name}" was loaded ${describeReplaced(replacedFiles)}`] : []),
  ]);
}
