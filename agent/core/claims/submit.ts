import type { CoreReply } from '../../../lib/model/protocol';
import { toAmounts } from '../../../lib/model/protocol';
import { formatAmounts, formatTime, RESOURCES } from '../../../lib/model/quantities';
import { RELEASE, RESERVE, type ReleaseRequest, type ReserveRequest } from '../../../lib/model/verbs/core';
import { momentOf } from '../../platform/time';
import { answered, because, commitChange, type Handler, handle, refused, type Submission } from '../control/submission';
import type { NodeReconciler } from '../node/reconciler';
import type { Claim } from '../state/state';
import { claimNamed, decide, endedMessage, isLive } from './claims';

export function reservationHandlers(node: NodeReconciler): Handler[] {
  return [RESERVE, RELEASE].map((verb) => handle(verb, (request) => submitReservation(node, request)));
}

function submitReservation(node: NodeReconciler, request: ReserveRequest | ReleaseRequest): Submission {
  const { spec } = node.context;
  const { state } = node.context.store;
  // Only a persisted claim is given what is left over in `ECS_RESERVED_MEMORY`.
  const leftOver = request.persist ? node.standing.fixedRoom.unusedMiB : 0;
  const limits = {
    standingNames: spec.reservations.map(({ name }) => name),
    reservable: { ...node.reservable, memory: node.reservable.memory + leftOver },
    isIdle: !node.isBlind && node.tasks.length === 0,
  };
  const decision = decide(state, request, limits, momentOf(node.context));
  const known = claimNamed(state, request.name);
  const before = known && isLive(known) ? known : undefined;
  if (request.dryRun) return answered({ outcome: 'done', message: preview(request, before), dryRun: true });

  commitChange(node.context, decision.state, request);
  node.live.claimChanged();
  const isReplaced = () =>
    (claimNamed(node.context.store.state, request.name)?.issuedAt ?? 0) > decision.claim.issuedAt;
  return {
    isSettled: () => isReplaced() || node.live.isSettled(request.name),
    reply: () => {
      const current = claimNamed(node.context.store.state, request.name);
      // A newer release does what this one asked.
      if (isReplaced() && (request.verb === 'reserve' || (current && isLive(current)))) {
        const reservation = statusOf(node, request.name);
        return { ...refused(`a newer request has replaced this one for "${request.name}"`), reservation };
      }
      return request.verb === 'release' ? releaseReply(node, request.name, before) : reserveReply(node, decision.claim);
    },
  };
}

function preview(request: ReserveRequest | ReleaseRequest, before: Claim | undefined): string {
  const { name } = request;
  if (request.verb === 'release')
    return before ? `would release "${name}" (${formatAmounts(before)})` : nothingToRelease(name);
  const change = before
    ? `change "${name}" from ${formatAmounts(before)} to ${formatAmounts(request)}`
    : `reserve ${formatAmounts(request)} as "${name}"`;
  // Only ECS knows what is free, and only by being asked for it.
  const grows = RESOURCES.some((resource) => request[resource] > (before?.[resource] ?? 0));
  return grows ? `would ${change}, or ${request.now ? 'refuse' : 'wait'} if there is no room` : `would ${change}`;
}

const nothingToRelease = (name: string) => `there is no live reservation "${name}" on this node, so nothing to release`;

function statusOf(node: NodeReconciler, name: string) {
  return node.live.statuses().find((status) => status.name === name);
}

function releaseReply(node: NodeReconciler, name: string, before: Claim | undefined): CoreReply {
  const reservation = statusOf(node, name);
  if (reservation?.state === 'releasing') {
    const message = `"${name}" is released, but its placeholders are not stopped yet${because(reservation.detail)}`;
    return { outcome: 'waiting', message, reservation };
  }
  return {
    outcome: 'done',
    message: before ? `released "${name}" (${formatAmounts(before)})` : nothingToRelease(name),
  };
}

function reserveReply(node: NodeReconciler, asked: Claim): CoreReply {
  const { name } = asked;
  const current = claimNamed(node.context.store.state, name);
  const reservation = statusOf(node, name);
  if (!current || current.issuedAt < asked.issuedAt) {
    const timedOut = asked.trial !== undefined && node.context.now() >= asked.trial.deadline;
    const hindrance = node.isBlind ? 'the ECS agent does not answer' : node.live.lastStartError;
    const why = timedOut ? `ECS did not place it in time${because(hindrance)}` : 'the node has no room for it';
    const message = `cannot hold ${formatAmounts(asked)} as "${name}" at once, so nothing changed: ${why}`;
    return { ...refused(`${message}; ask for less, or let it wait for room`), reservation };
  }
  const over = endedMessage(current, momentOf(node.context));
  if (over || !reservation) return { ...refused(over ?? `"${name}" holds nothing`), reservation };
  if (reservation.state === 'held') {
    const message = `"${name}" holds ${formatAmounts(current)}${leaseOf(current)}${because(reservation.detail)}`;
    return { outcome: node.live.isSettled(name) ? 'done' : 'waiting', message, reservation };
  }
  const why = reservation.state === 'starting' ? 'its placeholders are placed but not running yet' : reservation.detail;
  const message = `"${name}" holds ${formatAmounts(toAmounts(reservation.held))} of ${formatAmounts(current)} so far`;
  return { outcome: 'waiting', message: `${message}${because(why)}`, reservation };
}

function leaseOf({ expiresAt, untilIdle }: Claim): string {
  if (expiresAt !== undefined) return ` until ${formatTime(expiresAt)}`;
  return untilIdle ? ' until the node is idle' : '';
}
