import type { Lack } from '../../../../lib/model/convergence';
import { formatMemory, totalOf } from '../../../../lib/model/quantities';
import { standingHolders } from '../../../../lib/model/spec';
import type { State } from '../../state/state';
import { claimNamed } from '../claims';
import { creditOf } from '../credit';
import type { Allotment, Hindrance, RoomFacts } from './plan';

/** Why a standing reservation is not whole. */
export interface Shortage extends Pick<Lack, 'code' | 'kind'> {
  readonly why: string;
}

const MAX_NAMED = 3;

export const HINDERED: Record<Hindrance, Shortage> = {
  instance: {
    code: 'reservation-too-large',
    kind: 'fixed',
    why: 'this instance is too small for it; reserve less, or use a larger instance type',
  },
  holds: {
    code: 'reservation-blocked',
    kind: 'blocked',
    why: 'live reservations or pools with no end have the room; shrink or release one',
  },
};

export const starting = (why: string): Shortage => ({ code: 'reservation-starting', kind: 'working', why });
export const blocked = (why: string): Shortage => ({ code: 'reservation-blocked', kind: 'blocked', why });

export function listed(names: readonly string[]): string {
  const shown = names.slice(0, MAX_NAMED).map((name) => `"${name}"`);
  return shown.join(', ') + (names.length > shown.length ? ` and ${names.length - shown.length} more` : '');
}

/** One for each reason, however many names it applies to. */
export function shortageLacks(shortages: ReadonlyMap<string, Shortage>): Lack[] {
  const byReason = new Map([...shortages.values()].map((shortage) => [shortage.why, shortage]));
  return [...byReason.values()].map(({ code, kind, why }) => {
    const names = [...shortages].flatMap(([name, shortage]) => (shortage.why === why ? [name] : []));
    return { code, kind, message: `standing room for ${listed(names)} is not all held: ${why}` };
  });
}

/** ECS keeps the size that an instance first registered. */
export function unusedLacks(facts: RoomFacts, state: State, { unused }: Allotment): Lack[] {
  const { launched, spec, heldAtBoot } = facts;
  const shrunkBy = standingHolders(launched.reservations).setting - totalOf(spec.reservations).memory;
  const byStack = Math.min(unused, Math.max(0, shrunkBy));
  const freed = Object.entries(heldAtBoot).flatMap(([name, memory]) => (creditOf(state, name) < memory ? [name] : []));
  const lack = (memory: number, whose: string): Lack => ({
    code: 'memory-unregistered',
    kind: 'fixed',
    message:
      `${formatMemory(memory)} that ${whose} no longer needs cannot be given back: ` +
      'this instance registered with ECS without it, so only a new instance can offer it to tasks',
  });
  const isPersisted = freed.some((name) => claimNamed(state, name)?.origin === 'persisted');
  return [
    ...(byStack > 0 ? [lack(byStack, 'the stack')] : []),
    ...(unused > byStack
      ? [{ ...lack(unused - byStack, listed(freed)), ...(isPersisted && { persisted: true }) }]
      : []),
  ];
}
