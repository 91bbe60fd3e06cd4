import { amountsOf, claimOf, type PersistedEntry } from '../../../lib/model/persisted';
import { requestFor } from '../../../lib/model/persisted-record';
import { InputError } from '../../../lib/model/quantities';
import { type CoreSpec, MAX_RESERVED_MEMORY_SETTING } from '../../../lib/model/spec';
import type { ReleaseRequest, ReserveRequest } from '../../../lib/model/verbs/core';
import type { PersistedRequest } from '../../../lib/model/verbs/verb';
import { claimNamed, decide } from '../claims/claims';
import type { Module } from '../modules/module';
import { ModuleState } from '../modules/module-state';
import type { State } from '../state/state';
import type { BootLimits } from './ports';

/* Which of the capacity's persisted changes a node has yet to take, and how much of them it holds from its first boot. */

/** An instance always registers with this much beyond its standing placeholder, so that placeholders can start. */
const LEAST_REGISTERED_MIB = 512;

export const standingNames = ({ reservations }: CoreSpec) => reservations.map(({ name }) => name);

const stepsOf = ({ kind }: PersistedEntry, modules: readonly Module[]) =>
  modules.find(({ name }) => name === kind.owner)?.persisted;

export function changedAt(state: State, entry: PersistedEntry, modules: readonly Module[]): number | undefined {
  const { owner } = entry.kind;
  if (owner !== undefined) return stepsOf(entry, modules)?.changedAt(new ModuleState(owner, state), entry.name);
  const claim = claimNamed(state, entry.name);
  return claim?.recovered ? undefined : claim?.issuedAt;
}

export function failureOf(state: State, entry: PersistedEntry, modules: readonly Module[]): string | undefined {
  const { owner } = entry.kind;
  return owner && entry.holding && stepsOf(entry, modules)?.failureOf(new ModuleState(owner, state), entry.name);
}

/** A reservation that the node gave up when the stack took its name. Later nodes hold it again once the stack lets go. */
function wasTakenOver(state: State, entry: PersistedEntry): boolean {
  const claim = entry.holding && entry.kind.owner === undefined ? claimNamed(state, entry.name) : undefined;
  return claim?.ended === 'released' && claim.origin === 'persisted' && claim.issuedAt >= entry.issuedAt;
}

/** An idle node that someone drains lets go of what it holds. It may be made active again. */
export function wasLetGo(state: State, entry: PersistedEntry, modules: readonly Module[]): boolean {
  const { owner } = entry.kind;
  if (!entry.holding) return false;
  if (owner === undefined) return claimNamed(state, entry.name)?.ended === 'draining';
  return stepsOf(entry, modules)?.wasLetGo(new ModuleState(owner, state), entry.name) === true;
}

/** The request that gives the node what the capacity has. */
export function replayOf(state: State, entry: PersistedEntry, modules: readonly Module[]): PersistedRequest {
  // A node that has forgotten the name, or lost its state, knows of nothing newer than the capacity's word.
  const known = changedAt(state, entry, modules);
  const isAnew = known === undefined || wasTakenOver(state, entry) || wasLetGo(state, entry, modules);
  const earliest = isAnew ? (known ?? state.forgottenUpTo) + 1 : 0;
  return requestFor(entry.kind, entry.name, Math.max(entry.issuedAt, earliest), entry.holding);
}

/**
 * Endings come first, since they make room. The stack's names, and the node's own later changes, stand.
 *
 * @param isDrainUndone ECS has answered that the instance is active since it last let go of something
 */
export function untaken(
  state: State,
  entries: readonly PersistedEntry[],
  spec: CoreSpec,
  modules: readonly Module[],
  isDrainUndone = false,
): PersistedEntry[] {
  const isNews = (entry: PersistedEntry) => {
    if (standingNames(spec).includes(claimOf(entry))) return false;
    if (isDrainUndone && wasLetGo(state, entry, modules)) return true;
    const known = changedAt(state, entry, modules);
    if (known !== undefined) return known < entry.issuedAt || wasTakenOver(state, entry);
    return entry.holding !== undefined || claimNamed(state, claimOf(entry))?.recovered === true;
  };
  return entries.filter(isNews).sort((a, b) => Number(Boolean(a.holding)) - Number(Boolean(b.holding)));
}

export interface Taken {
  readonly state: State;
  readonly refusals: ReadonlyMap<PersistedEntry, string>;
}

/** Each goes through its verb's own checks. One that is refused is left for the daemon to report. */
export function takeAtBoot(
  before: State,
  entries: readonly PersistedEntry[],
  limits: BootLimits,
  modules: readonly Module[],
): Taken {
  const refusals = new Map<PersistedEntry, string>();
  let state = before;
  for (const entry of untaken(before, entries, limits.spec, modules)) {
    try {
      state = takeOne(state, entry, limits, modules);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      refusals.set(entry, error.message);
    }
  }
  return { state, refusals };
}

function takeOne(state: State, entry: PersistedEntry, limits: BootLimits, modules: readonly Module[]): State {
  const request = replayOf(state, entry, modules);
  const { owner, noun } = entry.kind;
  if (owner === undefined) {
    const own = { standingNames: standingNames(limits.spec), reservable: limits.reservable };
    return decide(state, request as ReserveRequest | ReleaseRequest, own, limits.now).state;
  }
  const steps = stepsOf(entry, modules);
  if (!steps) throw new InputError(`this agent cannot hold a ${noun}`);
  return ModuleState.whole(steps.takeAtBoot(new ModuleState(owner, state), request, limits));
}

/**
 * Shares out what `ECS_RESERVED_MEMORY` can still take, in MiB by claim. Modules' claims come first, since they can
 * fill their memory during the boot only if it is held by then.
 *
 * @param setting what it holds already
 * @param reservable the memory that the instance would register with, less its standing placeholder
 */
export function shareSetting(
  state: State,
  entries: readonly PersistedEntry[],
  setting: number,
  reservable: number,
): Record<string, number> {
  let left = Math.min(MAX_RESERVED_MEMORY_SETTING - setting, reservable - LEAST_REGISTERED_MIB);
  const shares = entries
    .filter((entry) => claimNamed(state, claimOf(entry))?.origin === 'persisted')
    .sort((a, b) => Number(a.kind.owner === undefined) - Number(b.kind.owner === undefined))
    .flatMap((entry) => {
      const share = Math.min(amountsOf(entry).memory, left);
      if (share <= 0) return [];
      left -= share;
      return [[claimOf(entry), share]];
    });
  return Object.fromEntries(shares);
}
