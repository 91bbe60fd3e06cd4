import type { NodeStatus } from '../../../../lib/model/features';
import { type Problem, type ReservationStatus, toAmounts } from '../../../../lib/model/protocol';
import { formatMemory, sum } from '../../../../lib/model/quantities';
import { standingHolders } from '../../../../lib/model/spec';
import type { ContainerInstanceSummary } from '../../fleet/select/targets';

export interface Holder {
  /** `system` is kept from ECS by something other than this library, such as the user's own `ECS_RESERVED_MEMORY`. */
  readonly kind: 'system' | ReservationStatus['kind'] | 'tasks' | 'free';
  readonly name: string;
  readonly memoryMiB: number;
}

/** Where a node's memory has gone. Part of the JSON of `status`. */
export interface MemoryLayout {
  readonly hostMiB: number;
  readonly registeredMiB: number;
  /** They add up to `hostMiB`, unless ECS disagrees with the node. */
  readonly holders: readonly Holder[];
  /** Where what is wanted, what the node holds and what ECS counts differ. */
  readonly gaps: readonly Problem[];
}

export function layOutMemory(node: NodeStatus, ecs: ContainerInstanceSummary): MemoryLayout {
  const hostMiB = node.host.memoryMiB;
  const registeredMiB = ecs.registered.memoryMiB;
  const freeMiB = ecs.remaining.memoryMiB;
  const standing = node.reservations.filter(({ kind }) => kind === 'standing');
  // An agent that does not report its fixed room has the reservations that it was launched with.
  const launched = standingHolders(standing.map(({ wanted }) => toAmounts(wanted)));
  const expectedMiB = node.fixedRoom?.registeredMiB ?? node.reservable.memoryMiB + (launched.daemon?.memory ?? 0);
  const unusedMiB = node.fixedRoom?.unusedMiB ?? 0;
  const setting = (node.fixedRoom?.settingMiB ?? launched.setting) - unusedMiB;
  const reserved = node.reservations.map(({ kind, name, held }) => ({ kind, name, memoryMiB: held.memoryMiB }));
  const inPlaceholders = Math.max(sum(reserved.map(({ memoryMiB }) => memoryMiB)) - setting, 0);
  const counted = registeredMiB - freeMiB;

  const holders: Holder[] = [
    { kind: 'system', name: 'system', memoryMiB: hostMiB - expectedMiB - setting - unusedMiB },
    { kind: 'system', name: 'unregistered', memoryMiB: unusedMiB },
    ...reserved,
    { kind: 'tasks', name: 'tasks', memoryMiB: counted - inPlaceholders },
    { kind: 'free', name: 'free', memoryMiB: freeMiB },
  ];
  const gaps = node.reservations
    .filter(({ state, wanted, held }) => state !== 'releasing' && held.memoryMiB < wanted.memoryMiB)
    .map(({ name, wanted, held }) => ({
      code: 'not-held',
      message: `"${name}" is ${formatMemory(wanted.memoryMiB - held.memoryMiB)} short`,
    }));
  if (registeredMiB !== expectedMiB) {
    gaps.push({
      code: 'registration-differs',
      message:
        `ECS has it at ${registeredMiB} MiB, and its settings now give ${expectedMiB} MiB; ` +
        'ECS keeps the size that an instance first registered, so replace it',
    });
  }
  if (counted < inPlaceholders) {
    gaps.push({
      code: 'not-counted',
      message:
        `ECS counts ${formatMemory(inPlaceholders - counted)} less than the placeholders hold; ` +
        'its figures can be minutes old, and if this lasts, run `ecs-hpc doctor --probe`',
    });
  }
  return { hostMiB, registeredMiB, holders: holders.filter(({ memoryMiB }) => memoryMiB > 0), gaps };
}
