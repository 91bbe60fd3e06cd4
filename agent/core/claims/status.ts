import { type ReservationStatus, toFigures } from '../../../lib/model/protocol';
import { type Amounts, formatAmounts, formatTime, RESOURCES } from '../../../lib/model/quantities';
import { type StandingReservation, standingHolders } from '../../../lib/model/spec';
import type { Intent } from '../state/state';
import { isLive } from './intents';
import { amountsOf, type HeldSlice } from './slices';

const covers = (have: Amounts, want: Amounts) => RESOURCES.every((resource) => have[resource] >= want[resource]);

export interface Circumstances {
  /** What keeps the reservation from getting further. */
  readonly obstacle?: string;
  /** When one of its placeholders was last stopped from outside. */
  readonly lostAt?: string;
}

export function liveStatus(
  intent: Intent,
  slices: readonly HeldSlice[],
  circumstances: Circumstances,
): ReservationStatus {
  const own = slices.filter(({ name }) => name === intent.name);
  const held = amountsOf(own.filter(({ running }) => running));
  const state = stateOf(intent, held, amountsOf(own));
  return {
    name: intent.name,
    kind: 'live',
    state,
    wanted: toFigures(intent),
    held: toFigures(held),
    placeholders: own.length,
    issuedAt: intent.recovered ? undefined : formatTime(intent.issuedAt),
    expiresAt: intent.expiresAt === undefined ? undefined : formatTime(intent.expiresAt),
    untilIdle: intent.untilIdle && true,
    detail: state === 'held' ? heldDetail(intent, held, circumstances) : circumstances.obstacle,
  };
}

function stateOf(intent: Intent, held: Amounts, placed: Amounts): ReservationStatus['state'] {
  if (!isLive(intent)) return 'releasing';
  if (covers(held, intent)) return 'held';
  return covers(placed, intent) ? 'starting' : 'waiting';
}

function heldDetail(intent: Intent, held: Amounts, { lostAt }: Circumstances): string | undefined {
  const extra = { memory: held.memory - intent.memory, cpu: held.cpu - intent.cpu };
  if (!covers(intent, held)) return `holds an extra ${formatAmounts(extra)} until a smaller placeholder can start`;
  return lostAt === undefined ? undefined : `replaced a placeholder that was stopped from outside at ${lostAt}`;
}

/** `ECS_RESERVED_MEMORY` covers the reservations in order. The daemon holds the rest, and all CPU. */
export function standingStatuses(
  reservations: readonly StandingReservation[],
  node: { readonly registered: boolean; readonly daemonRunning: boolean },
): ReservationStatus[] {
  let setting = node.registered ? standingHolders(reservations).setting : 0;
  const waitingFor = node.registered
    ? "the DAEMON service's placeholder is not running"
    : 'the ECS agent has not answered yet';
  return reservations.map((wanted) => {
    const bySetting = { memory: Math.min(wanted.memory, setting), cpu: 0 };
    setting -= bySetting.memory;
    const held = node.daemonRunning ? wanted : bySetting;
    return {
      name: wanted.name,
      kind: 'standing',
      state: covers(held, wanted) ? 'held' : 'waiting',
      wanted: toFigures(wanted),
      held: toFigures(held),
      placeholders: node.daemonRunning && !covers(bySetting, wanted) ? 1 : 0,
      detail: covers(held, wanted) ? undefined : waitingFor,
    };
  });
}
