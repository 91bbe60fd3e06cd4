import { reservationOfGroup } from '../../../lib/model/placeholders';
import { type Amounts, totalOf } from '../../../lib/model/quantities';
import type { Instance, Task } from '../../sandbox';

/* ECS's own books, against which the agent's claims are checked. */

export function placeholdersOf(instance: Instance, name: string): Task[] {
  return instance.tasks().filter(({ group }) => reservationOfGroup(group) === name);
}

/** Counts a placeholder only while it runs and ECS has not been told to stop it. */
export function heldFor(instance: Instance, name: string): Amounts {
  const holding = placeholdersOf(instance, name).filter(
    ({ lastStatus, desiredStatus }) => lastStatus === 'RUNNING' && desiredStatus === 'RUNNING',
  );
  // A placeholder for CPU also declares the least memory that ECS allows, which is no part of the reservation.
  return totalOf(holding.map(({ needs }) => (needs.cpu > 0 ? { memory: 0, cpu: needs.cpu } : needs)));
}
