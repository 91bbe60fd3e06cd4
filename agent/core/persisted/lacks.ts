import type { Lack } from '../../../lib/model/convergence';
import { claimOf, type PersistedEntry, titleOf } from '../../../lib/model/persisted';
import { type ReservationStatus, toAmounts } from '../../../lib/model/protocol';
import { formatAmounts } from '../../../lib/model/quantities';
import { claimNamed } from '../claims/claims';
import { because } from '../control/submission';
import type { State } from '../state/state';

/** An idle node that drains lets go of what it holds. It may have been made active again since. */
export function letGo(state: State, entries: readonly PersistedEntry[]): Lack[] {
  const isLetGo = (entry: PersistedEntry) => claimNamed(state, claimOf(entry))?.ended === 'draining';
  return entries
    .filter((entry) => entry.holding && !state.retirement && isLetGo(entry))
    .map((entry) => ({
      code: 'persisted-let-go',
      kind: 'blocked',
      persisted: true,
      message: `it let go of the persisted ${titleOf(entry)} while draining; persist that again, or retire the node`,
    }));
}

/** The persisted claims that the node holds only part of. */
export function partlyHeld(state: State, statuses: readonly ReservationStatus[]): Lack[] {
  return statuses
    .filter(({ name }) => claimNamed(state, name)?.origin === 'persisted')
    .filter((status) => status.state === 'waiting' || status.state === 'starting')
    .map(({ name, state: phase, held, wanted, detail }) => ({
      code: 'persisted-partial',
      kind: phase === 'starting' ? 'working' : 'blocked',
      persisted: true,
      message:
        `the persisted "${name}" holds ${formatAmounts(toAmounts(held))} of ` +
        `${formatAmounts(toAmounts(wanted))}${because(detail)}`,
    }));
}
