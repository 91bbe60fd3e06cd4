import type { PoolDefinition } from '../../model/features/pools/spec';
import { formatMemory, totalOf } from '../../model/quantities';
import type { StandingReservation } from '../../model/spec';
import type { Hardware } from '../../node/instance-types';
import { visibleMemory } from '../../node/standing-reservations';

/** Why a running instance cannot load a pool's next version beside the one that its tasks use, if so. */
export function shortageForTwoVersions(
  name: string,
  { size, source, instanceStore }: PoolDefinition,
  reservations: readonly StandingReservation[],
  types: readonly Hardware[],
): string | undefined {
  const needed = totalOf(reservations).memory + size;
  const smallest = types.reduce((a, b) => (b.memoryMiB < a.memoryMiB ? b : a));
  const { least, most } = visibleMemory(smallest.memoryMiB);
  if (!source || instanceStore || needed <= least) return undefined;
  return (
    `two versions of pool "${name}" ${needed > most ? 'do' : 'may'} not fit on ${smallest.name}: with the other ` +
    `reservations they take ${formatMemory(needed)} of its ${formatMemory(smallest.memoryMiB)}, before the kernel and ` +
    'any task; an instance whose tasks use the old version then cannot get a new one, so mount the pool with ' +
    'placeWhereReady and raise minCapacity in the same deploy, or use a larger type'
  );
}
