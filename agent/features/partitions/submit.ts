import type { Reply } from '../../../lib/model/features';
import { loanNameOf, PARTITION_ATTRIBUTE, SHARED } from '../../../lib/model/features/partitions/spec';
import type { PartitionRequest } from '../../../lib/model/features/partitions/verbs';
import { intentNamed } from '../../core/claims/intents';
import { answered, refused, type Submission, store } from '../../core/control/submission';
import type { NodeReconciler } from '../../core/node/reconciler';
import type { Intent } from '../../core/state/state';
import { momentOf } from '../../platform/time';
import { decideLoan, endOf, loanOf } from './plan';
import { partitionStatus } from './reconciler';

/** It decides and stores without awaiting anything, so of two assignments at once the second sees the first. */
export function submitPartition(node: NodeReconciler, request: PartitionRequest): Submission {
  const { spec } = node.context;
  const { name, action, dryRun } = request;
  const withStatus = (reply: Reply): Reply => ({ ...reply, dryRun, partition: partitionStatus(node) });
  if (spec.partition?.kind !== 'lendable') {
    const fix = spec.partition
      ? `is dedicated to partition "${spec.partition.name}"; use a capacity with lendToPartitions`
      : 'was launched without lendToPartitions; set it in the stack, and replace the instance';
    return answered(withStatus(refused(`this node ${fix}`)));
  }

  const wasLent = loanOf(node.context.store.state)?.partition === name;
  const decision = decideLoan(node.context.store.state, request, node.reservable, momentOf(node.context));
  if ('refusal' in decision) return answered(withStatus(refused(decision.refusal)));
  if (dryRun) return answered(withStatus({ outcome: 'done', message: preview(request, decision.intent, wasLent) }));
  const failure = store(node, decision.state, request);
  if (failure) return failure;
  node.live.intentChanged();

  return {
    isSettled: () =>
      node.live.isSettled(loanNameOf(name)) && (isPublished(node) || node.attributes.error !== undefined),
    reply: () =>
      withStatus(action === 'assign' ? assignReply(node, name, decision.intent) : releaseReply(node, name, wasLent)),
  };
}

const notLent = (name: string) => `the node is not lent to partition "${name}", so nothing to release`;

function preview({ action, name }: PartitionRequest, intent: Intent, wasLent: boolean): string {
  if (action === 'assign') return `would lend the node to partition "${name}" until ${endOf(intent)}`;
  return wasLent ? `would take the node back from partition "${name}"` : notLent(name);
}

function isPublished(node: NodeReconciler): boolean {
  return node.attributes.published(PARTITION_ATTRIBUTE) === (loanOf(node.context.store.state)?.partition ?? SHARED);
}

/** What ECS has yet to see of the loan, or of its end. */
function unfinished(node: NodeReconciler, name: string): string | undefined {
  if (!isPublished(node)) {
    return `ECS does not know yet: ${node.attributes.error ?? 'the ECS agent has not answered'}`;
  }
  const reservation = node.live.statuses().find((each) => each.name === loanNameOf(name));
  if (!reservation || reservation.state === 'held') return undefined;
  const step = reservation.state === 'releasing' ? 'stopped' : 'running';
  return `the placeholder that keeps it from scale-in is not ${step} yet${reservation.detail ? `: ${reservation.detail}` : ''}`;
}

function progress(achieved: string, remaining: string | undefined): Reply {
  return remaining
    ? { outcome: 'waiting', message: `${achieved}, but ${remaining}` }
    : { outcome: 'done', message: achieved };
}

function assignReply(node: NodeReconciler, name: string, asked: Intent): Reply {
  const { store, wallClock } = node.context;
  const loan = loanOf(store.state);
  const notLentBecause = (why: string) => refused(`the node is not lent to partition "${name}": ${why}`);
  if (loan?.partition === name && loan.intent.expiresAt !== asked.expiresAt) {
    return refused(`a newer request has lent the node to partition "${name}" until ${endOf(loan.intent)}`);
  }
  if (wallClock() >= (asked.expiresAt ?? Number.POSITIVE_INFINITY)) {
    return notLentBecause('the loan, which counts from the issue time, is over');
  }
  if (loan?.partition === name) {
    return progress(`lent to partition "${name}" until ${endOf(loan.intent)}`, unfinished(node, name));
  }
  const isDraining = intentNamed(store.state, loanNameOf(name))?.ended === 'draining';
  return notLentBecause(isDraining ? 'the instance is draining' : 'a newer request has ended the loan');
}

function releaseReply(node: NodeReconciler, name: string, wasLent: boolean): Reply {
  if (loanOf(node.context.store.state)?.partition === name) {
    return refused(`a newer request has lent the node to partition "${name}" again`);
  }
  // An earlier release may not have reached ECS yet.
  const lingers =
    node.attributes.published(PARTITION_ATTRIBUTE) === name ||
    node.live.statuses().some((each) => each.name === loanNameOf(name));
  if (!wasLent && !lingers) return { outcome: 'done', message: notLent(name) };
  return progress(`taken back from partition "${name}"`, unfinished(node, name));
}
