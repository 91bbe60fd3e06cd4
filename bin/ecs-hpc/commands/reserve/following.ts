import { toAmounts } from '../../../../lib/model/protocol';
import { formatAmounts } from '../../../../lib/model/quantities';
import { Failure, type FailureCode } from '../../output/failure';
import { whyNoStatus, whyUnlisted } from '../../fleet/replies/other-releases';
import { type Answer, type InstanceResult, resultOfStray } from '../../fleet/instance-result';

/** Long enough for a reboot. */
const SILENCE_LIMIT_MS = 10 * 60_000;
const LASTING: readonly FailureCode[] = ['access-denied', 'bad-credentials', 'unknown-to-ssm', 'unreadable-reply'];

export interface Awaited {
  readonly name: string;
  /** Tells this run's reservation from a later one of the same name. */
  readonly issuedAt: number;
}

/** For a node that accepted a change to `name`, and now gives no status. */
export function judgeSilence(name: string, earlier: InstanceResult, answer: Answer, silentMs: number): InstanceResult {
  const why = answer.failure ?? whyNoStatus(answer.reply);
  if (silentMs < SILENCE_LIMIT_MS && !LASTING.includes(why.code)) return earlier;
  const failure = new Failure(why.code, `accepted "${name}", but can no longer be asked about it: ${why.message}`);
  return { ...resultOfStray({ instance: answer.instance, failure }), commandId: earlier.commandId };
}

/** What a node's status means for a result that was `waiting`. `silentMs` is the time since it last gave one. */
export function judgeWait(awaited: Awaited, earlier: InstanceResult, answer: Answer, silentMs: number): InstanceResult {
  const { instance, reply } = answer;
  const { name } = awaited;
  const { commandId } = earlier;
  const fail = (why: Failure) => ({ ...resultOfStray({ instance, failure: why }), commandId });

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
