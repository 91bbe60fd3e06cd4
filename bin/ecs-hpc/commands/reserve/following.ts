import { toAmounts } from '../../../../lib/model/protocol';
import { formatAmounts } from '../../../../lib/model/quantities';
import { type Following, judgeSilence } from '../../fleet/follow/poll-status';
import { type Answer, type InstanceResult, resultOfFailure } from '../../fleet/instance-result';
import { lacksPart, type ReadReply, whyUnlisted } from '../../fleet/replies/other-releases';
import { Failure } from '../../output/failure';
import type { Terminal } from '../../output/terminal';
import { count } from '../../output/words';

export interface Awaited {
  readonly name: string;
  /** Tells this run's reservation from a later one of the same name. */
  readonly issuedAt: number;
}

/** What a node's status means for a result that was `waiting`. `silentMs` is the time since it last gave one. */
export function judgeWait(awaited: Awaited, earlier: InstanceResult, answer: Answer, silentMs: number): InstanceResult {
  const { instance, reply } = answer;
  const { name } = awaited;
  const { commandId } = earlier;
  const fail = (why: Failure) => ({ ...resultOfFailure({ instance, failure: why }), commandId });

  if (!reply?.status) return judgeSilence(name, earlier, answer, silentMs);
  const reservation = reply.status.reservations.find((found) => found.name === name && found.kind !== 'standing');
  const failure = reservation ? undefined : whyUnlisted('reservations', reply);
  if (failure) return fail(failure);
  if (!reservation || reservation.state === 'releasing') {
    const message = `"${name}" ended before it was held: it was released, its lease ran out, or the node is leaving`;
    return fail(new Failure('reservation-ended', message));
  }
  const wanted = formatAmounts(toAmounts(reservation.wanted));
  if (reservation.issuedAt && Date.parse(reservation.issuedAt) !== awaited.issuedAt) {
    const message = `"${name}" was replaced by a request for ${wanted}, issued at ${reservation.issuedAt}`;
    return { ...fail(new Failure('reservation-replaced', message)), reservation };
  }
  const holds = `"${name}" holds ${formatAmounts(toAmounts(reservation.held))}`;
  return reservation.state === 'held'
    ? { ...earlier, outcome: 'done', message: holds, reservation }
    : { ...earlier, message: `${holds} of ${wanted}`, reservation };
}

export function holdsNoReservation(reply: ReadReply): boolean {
  return lacksPart(reply, 'reservation') || reply.reservation?.state === 'releasing';
}

export function untilHeld(awaited: Awaited, terminal: Terminal): Following {
  return {
    isUnfinished: ({ outcome }) => outcome === 'waiting',
    judge: (...news) => judgeWait(awaited, ...news),
    show: ([first, ...others]) =>
      terminal.progress(
        `Waiting for room on ${count(others.length + 1, 'instance')} (${first?.instanceId}: ${first?.message})`,
      ),
    longestPauseMs: 30_000,
  };
}
