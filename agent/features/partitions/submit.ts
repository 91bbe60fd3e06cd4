import type { Reply } from '../../../lib/model/features';
import { PARTITION_ATTRIBUTE, SHARED } from '../../../lib/model/features/partitions/spec';
import { PARTITION_VERBS, type PartitionRequest } from '../../../lib/model/features/partitions/verbs';
import { InputError } from '../../../lib/model/quantities';
import { answered, type Handler, handle, refused, type Submission } from '../../core/control/submission';
import type { Claim } from '../../core/state/state';
import { momentOf } from '../../platform/time';
import { decideLoan, endOf, loanOf } from './plan';
import { type PartitionPorts, partitionStatus } from './reconciler';

export function partitionHandlers(node: PartitionPorts): Handler[] {
  return PARTITION_VERBS.map((verb) => ({
    ...handle(verb, (request) => submitPartition(node, request)),
    refusalFields: () => ({ partition: partitionStatus(node) }),
  }));
}

/** It decides and stores without awaiting anything, so of two assignments at once the second sees the first. */
function submitPartition(node: PartitionPorts, request: PartitionRequest): Submission {
  const { spec } = node;
  const { name, action, dryRun } = request;
  const withStatus = (reply: Reply): Reply => ({ ...reply, dryRun, partition: partitionStatus(node) });
  if (spec.partition?.kind !== 'lendable') {
    const fix = spec.partition
      ? `is dedicated to partition "${spec.partition.name}"; use a capacity with lendToPartitions`
      : 'has no lendToPartitions in its spec; set it in the stack, and deploy';
    throw new InputError(`this node ${fix}`);
  }

  const wasLent = loanOf(node.state.read())?.partition === name;
  const decision = decideLoan(node.state.read(), request, node.claims.reservable, momentOf(node));
  if (dryRun) return answered(withStatus({ outcome: 'done', message: preview(request, decision.claim, wasLent) }));
  node.state.commit(decision.state, request);

  return {
    isSettled: () => node.claims.isSettled(name) && (isPublished(node) || node.attributes.error !== undefined),
    reply: () =>
      withStatus(action === 'assign' ? assignReply(node, name, decision.claim) : releaseReply(node, name, wasLent)),
  };
}

const notLent = (name: string) => `the node is not lent to partition "${name}", so nothing to release`;

function preview({ action, name }: PartitionRequest, claim: Claim, wasLent: boolean): string {
  if (action === 'assign') return `would lend the node to partition "${name}" until ${endOf(claim)}`;
  return wasLent ? `would take the node back from partition "${name}"` : notLent(name);
}

function isPublished(node: PartitionPorts): boolean {
  return node.attributes.published(PARTITION_ATTRIBUTE) === (loanOf(node.state.read())?.partition ?? SHARED);
}

/** What ECS has yet to see of the loan, or of its end. */
function unfinished(node: PartitionPorts, name: string): string | undefined {
  if (!isPublished(node)) {
    return `ECS does not know yet: ${node.attributes.error ?? 'the ECS agent has not answered'}`;
  }
  const reservation = node.claims.statuses().get(name);
  if (!reservation || reservation.state === 'held') return undefined;
  const step = reservation.state === 'releasing' ? 'stopped' : 'running';
  return `the placeholder that keeps it from scale-in is not ${step} yet${reservation.detail ? `: ${reservation.detail}` : ''}`;
}

function progress(achieved: string, remaining: string | undefined): Reply {
  return remaining
    ? { outcome: 'waiting', message: `${achieved}, but ${remaining}` }
    : { outcome: 'done', message: achieved };
}

function assignReply(node: PartitionPorts, name: string, asked: Claim): Reply {
  const { state, wallClock } = node;
  const loan = loanOf(state.read());
  const notLentBecause = (why: string) => refused(`the node is not lent to partition "${name}": ${why}`);
  if (loan?.partition === name && loan.claim.expiresAt !== asked.expiresAt) {
    return refused(`a newer request has lent the node to partition "${name}" until ${endOf(loan.claim)}`);
  }
  if (wallClock() >= (asked.expiresAt ?? Number.POSITIVE_INFINITY)) {
    return notLentBecause('the loan, which counts from the issue time, is over');
  }
  if (loan?.partition === name) {
    return progress(`lent to partition "${name}" until ${endOf(loan.claim)}`, unfinished(node, name));
  }
  const isDraining = state.read().claim(name)?.ended === 'draining';
  return notLentBecause(isDraining ? 'the instance is draining' : 'a newer request has ended the loan');
}

function releaseReply(node: PartitionPorts, name: string, wasLent: boolean): Reply {
  if (loanOf(node.state.read())?.partition === name) {
    return refused(`a newer request has lent the node to partition "${name}" again`);
  }
  // An earlier release may not have reached ECS yet.
  const lingers = node.attributes.published(PARTITION_ATTRIBUTE) === name || node.claims.statuses().has(name);
  if (!wasLent && !lingers) return { outcome: 'done', message: notLent(name) };
  return progress(`taken back from partition "${name}"`, unfinished(node, name));
}
