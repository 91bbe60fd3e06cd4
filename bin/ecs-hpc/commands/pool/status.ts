import {
  describeKept,
  describeProgress,
  describeReplaced,
  type PoolStatus,
} from '../../../../lib/model/features/pools/status';
import { formatMemory } from '../../../../lib/model/quantities';
import type { Cell, Tint } from '../../output/style';

export const POOL_HEAD = ['INSTANCE', 'POOL', 'KIND', 'STATE', 'USED', 'SIZE', 'VERSION', 'SOURCE', 'STORAGE', 'DISK'];

const TINTS: Record<PoolStatus['state'], Tint> = {
  waiting: 'yellow',
  loading: 'yellow',
  ready: 'green',
  deleting: 'yellow',
  failed: 'red',
};

const memory = (mib: number | undefined) => (mib === undefined ? '-' : formatMemory(mib));

export function poolRows(instanceId: string, pools: readonly PoolStatus[] = []): Cell[][] {
  return pools.map(({ name, kind, state, progress, usedMiB, sizeMiB, sourceVersion, source, storage, diskMiB }) => [
    instanceId,
    name,
    kind,
    { text: progress ? `${state} ${describeProgress(progress)}` : state, tint: TINTS[state] ?? 'yellow' },
    memory(usedMiB),
    memory(sizeMiB),
    sourceVersion ?? '-',
    source ?? '-',
    storage ?? '-',
    memory(diskMiB),
  ]);
}

export function poolNotes(pools: readonly PoolStatus[] = []): string[] {
  return pools.flatMap(({ name, state, failure, detail, replacedFiles, keptVersions }) => [
    ...(failure ? [`The last change to pool "${name}" failed: ${failure}`] : []),
    ...(detail ? [`Pool "${name}" is ${state}, ${detail}`] : []),
    ...(keptVersions ? [`Pool "${name}" ${describeKept(keptVersions)}`] : []),
    ...(replacedFiles ? [`Pool "${name}" was loaded ${describeReplaced(replacedFiles)}`] : []),
  ]);
}
