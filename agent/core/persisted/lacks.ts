import type { Lack } from '../../../lib/model/convergence';
import { type PersistedEntry, titleOf } from '../../../lib/model/persisted';
import { type ReservationStatus, toAmounts } from '../../../lib/model/protocol';
import { formatAmounts } from '../../../lib/model/quantities';
import { claimNamed } from '../claims/claims';
import { because } from '../control/submission';
import type { State } from '../state/state';

export function letGoLack(entry: PersistedEntry): Lack {
  const message = `it let go of the persisted ${titleOf(entry)} while draining, and takes it back once it is active`;
  return { code: 'persisted-let-go', kind: 'blocked', persisted: true, message };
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
