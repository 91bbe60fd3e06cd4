import { MAX_RESERVATIONS } from '../../../lib/model/names';
import { type Amounts, formatAmount, formatDuration, formatTime, RESOURCES } from '../../../lib/model/quantities';
import type { ReleaseRequest, ReserveRequest } from '../../../lib/model/verbs/core';
import type { Moment } from '../../platform/time';
import type { Intent, State } from '../state/state';
import { covers, fitRefusal, floorOf, isPlaced } from './fit';

/* What is wanted, and how requests and leases change it. */

/** A request from the future would shut out every correct one until then. */
const MAX_CLOCK_SKEW_MS = 5 * 60_000;
/** How long an all-or-nothing request outlasts API errors. */
const TRIAL_MS = 30_000;
/** How long an until-idle lease waits for a first task. */
const IDLE_GRACE_MS = 15 * 60_000;
const REMEMBERED_ENDINGS = 256;

export interface Limits {
  readonly standingNames: readonly string[];
  readonly reservable: Amounts;
  /** Whether the node is known to have no real task. */
  readonly isIdle?: boolean;
}

export type Decision = { readonly refusal: string } | { readonly state: State; readonly intent: Intent };

export const isLive = (intent: Intent) => intent.ended === undefined;

export function intentNamed(state: State, name: string): Intent | undefined {
  return state.intents.find((intent) => intent.name === name);
}

/** Nothing is given back while a trial may still be undone. */
export function amountsToHold({ memory, cpu, trial }: Intent): Amounts {
  return { memory: Math.max(memory, trial?.previous.memory ?? 0), cpu: Math.max(cpu, trial?.previous.cpu ?? 0) };
}

export function ended({ name, issuedAt }: Pick<Intent, 'name' | 'issuedAt'>, why: Intent['ended']): Intent {
  return { name, issuedAt, memory: 0, cpu: 0, ended: why };
}

export function decide(state: State, request: ReserveRequest | ReleaseRequest, limits: Limits, now: Moment): Decision {
  const known = intentNamed(state, request.name);
  const newest = known?.issuedAt ?? state.forgottenUpTo;
  const issuedAt = request.issuedAt ?? Math.max(now.wall, newest + 1);
  const asked = intentFor(request, issuedAt);

  if (known && issuedAt === newest && isRepeat(asked, known)) {
    const over = isLive(asked) ? endedMessage(known, now) : undefined;
    return over === undefined ? { state, intent: known } : { refusal: over };
  }
  const refusal =
    standingRefusal(request.name, limits) ??
    orderRefusal(asked, newest, known !== undefined, now.wall) ??
    (isLive(asked) ? (leaseRefusal(asked, limits, now) ?? roomRefusal(state, asked, limits)) : undefined);
  if (refusal !== undefined) return { refusal };
  if (request.verb === 'release') return { state: withIntent(state, asked), intent: asked };

  const intent = { ...asked, floor: known ? floorOf(state, known) : { memory: 0, cpu: 0 } };
  if (!request.now) return { state: withIntent(state, intent), intent };
  const previous = known?.trial?.previous ?? known ?? ended({ name: request.name, issuedAt: newest }, 'refused');
  const onTrial = { ...intent, trial: { previous, deadline: now.steady + TRIAL_MS } };
  return { state: withIntent(state, onTrial), intent: onTrial };
}

function intentFor(request: ReserveRequest | ReleaseRequest, issuedAt: number): Intent {
  if (request.verb === 'release') return ended({ name: request.name, issuedAt }, 'released');
  return {
    name: request.name,
    memory: request.memory,
    cpu: request.cpu,
    issuedAt,
    expiresAt: request.forMs === undefined ? undefined : issuedAt + request.forMs,
    untilIdle: request.untilIdle ? 'armed' : undefined,
  };
}

/** Run Command can deliver twice. The second copy must not restart a lease that has ended. */
function isRepeat(asked: Intent, known: Intent): boolean {
  if (!isLive(asked)) return !isLive(known);
  if (!isLive(known)) return known.ended !== 'released' && known.ended !== 'refused';
  return (
    RESOURCES.every((resource) => asked[resource] === known[resource]) &&
    asked.expiresAt === known.expiresAt &&
    Boolean(asked.untilIdle) === Boolean(known.untilIdle)
  );
}

function standingRefusal(name: string, limits: Limits): string | undefined {
  if (!limits.standingNames.includes(name)) return undefined;
  return (
    `"${name}" is a standing reservation, fixed when the instance first registered with ECS; ` +
    'change it in the stack, which reaches new instances, or reserve more under another name'
  );
}

export function orderRefusal(intent: Intent, newest: number, isKnown: boolean, now: number): string | undefined {
  const issued = `the request was issued at ${formatTime(intent.issuedAt)}`;
  if (intent.issuedAt > Math.max(now + MAX_CLOCK_SKEW_MS, newest + 1)) {
    return `${issued}, ${formatDuration(intent.issuedAt - now)} ahead of the node's clock; correct the sender's clock`;
  }
  // On a tie a release wins, whichever arrives first.
  if (intent.issuedAt > newest || (intent.issuedAt === newest && !isLive(intent))) return undefined;
  const why = isKnown
    ? `"${intent.name}" was changed by one issued at ${formatTime(newest)}`
    : `the node cannot order requests issued up to ${formatTime(newest)}`;
  return `${issued}, but ${why}; send it again if it is still wanted`;
}

/** Storing it would end what the name holds now, and hold nothing in its place. */
function leaseRefusal(intent: Intent, { isIdle }: Limits, now: Moment): string | undefined {
  if (isLive(advanceLease(intent, now, isIdle ? false : undefined))) return undefined;
  const issued = `the request was issued at ${formatTime(intent.issuedAt)}, and the node's clock says ${formatTime(now.wall)}`;
  const lease =
    intent.expiresAt === undefined
      ? `on an idle node its lease lasts ${formatDuration(IDLE_GRACE_MS)}`
      : `its lease of ${formatDuration(intent.expiresAt - intent.issuedAt)} counts`;
  return `${issued}; ${lease} from the issue time and is over, so nothing changed; check the sender's clock, and send it again`;
}

const ENDINGS: Record<NonNullable<Intent['ended']>, string> = {
  released: 'it was released',
  expired: 'its lease, which counts from the issue time, is over',
  idle: 'the node is idle',
  draining: 'the instance is draining',
  refused: 'it did not fit',
};

/** Why `intent` holds nothing, if it has ended, or the next pass will end it. */
export function endedMessage(intent: Intent, now: Moment): string | undefined {
  const why = intent.ended ?? (now.wall >= (intent.expiresAt ?? Number.POSITIVE_INFINITY) ? 'expired' : undefined);
  return why && `"${intent.name}" holds nothing: ${ENDINGS[why] ?? 'it has ended'}`;
}

/** A shrink, or a new lease on what is held. */
function takesNoMore(state: State, intent: Intent): boolean {
  const known = intentNamed(state, intent.name);
  return known !== undefined && covers(known, intent) && (!covers(intent, known) || isPlaced(state, intent));
}

function roomRefusal(state: State, intent: Intent, { reservable }: Limits): string | undefined {
  if (state.retirement) return `the node is retiring (${state.retirement.reason}); reserve on another instance`;
  if (takesNoMore(state, intent)) return undefined;
  const over = RESOURCES.find((resource) => intent[resource] > reservable[resource]);
  if (over) {
    return (
      `${formatAmount(over, intent[over])} is more than this node could ever give: it has ` +
      `${formatAmount(over, reservable[over])} after standing reservations; ask for less, or use a larger instance type`
    );
  }
  const misfit = fitRefusal(state, intent, reservable);
  if (misfit) return `"${intent.name}" would wait for ever: ${misfit}`;
  const others = state.intents.filter((other) => isLive(other) && other.name !== intent.name);
  if (others.length < MAX_RESERVATIONS) return undefined;
  return `the node has ${others.length} live reservations and the limit is ${MAX_RESERVATIONS}; release one first`;
}

/** Puts `intent` last, and forgets the oldest ended names that have no slice left. */
export function withIntent(state: State, intent: Intent): State {
  const all = [...state.intents.filter(({ name }) => name !== intent.name), intent];
  const forgotten = all
    .filter((each) => !isLive(each))
    .slice(0, -REMEMBERED_ENDINGS)
    .filter(({ name }) => !state.slices.some((slice) => slice.name === name));
  return {
    ...state,
    intents: all.filter((each) => !forgotten.includes(each)),
    forgottenUpTo: Math.max(state.forgottenUpTo, ...forgotten.map(({ issuedAt }) => issuedAt)),
  };
}

/** Applies `change` to each live intent. The same state comes back if none changed. */
export function mapLive(state: State, change: (intent: Intent) => Intent): State {
  const intents = state.intents.map((intent) => (isLive(intent) ? change(intent) : intent));
  const changed = intents.filter((intent, index) => intent !== state.intents[index]);
  if (changed.length === 0) return state;
  return changed.filter((intent) => !isLive(intent)).reduce(withIntent, { ...state, intents });
}

/** @param busy whether the node has real tasks; unknown while the ECS agent does not answer */
export function advanceLease(intent: Intent, now: Moment, busy: boolean | undefined): Intent {
  if (intent.trial) return now.steady >= intent.trial.deadline ? intent.trial.previous : intent;
  if (intent.expiresAt !== undefined && now.wall >= intent.expiresAt) return ended(intent, 'expired');
  if (intent.untilIdle === undefined || busy === undefined) return intent;
  if (busy) return intent.untilIdle === 'armed' ? { ...intent, untilIdle: 'busy' } : intent;
  return intent.untilIdle === 'busy' || now.wall >= intent.issuedAt + IDLE_GRACE_MS ? ended(intent, 'idle') : intent;
}
