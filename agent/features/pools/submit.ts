import { reservationNameOf } from '../../../lib/model/features/pools/spec';
import { isAdvancing, judgePoolChange } from '../../../lib/model/features/pools/status';
import type { PoolRequest } from '../../../lib/model/features/pools/verbs';
import { formatMemory } from '../../../lib/model/quantities';
import { answered, refused, type Submission, store } from '../../core/control/submission';
import type { NodeReconciler } from '../../core/node/reconciler';
import type { Pools } from './reconciler';
import type { PoolWish } from './schemas';
import { displacedLabel } from './status';
import { decidePool, isDeleted, standingPool, wishFor } from './wishes';

/** A small pool is done by then. For a large one, the sender learns more by asking for the progress. */
const WORK_PATIENCE_MS = 2000;

/** Like `submit`, but a source is looked at first, so that a bad one is refused before any memory is reserved. */
export async function submitPool(
  node: NodeReconciler,
  pools: Pools | undefined,
  request: PoolRequest,
): Promise<Submission> {
  const { name, action, dryRun } = request;
  const refuse = (message: string) => answered({ ...refused(message), dryRun });
  if (!pools) {
    return refuse('this node was launched without pools; set livePools in the stack, and replace the instance');
  }
  const { now, wallClock } = node.context;
  const decide = () => {
    const limits = {
      spec: pools.spec,
      reservable: node.reservable.memory,
      usedBytes: pools.usedBytes(name) ?? 0,
      offeredSize: pools.offered(name)?.definition.size,
    };
    return decidePool(node.context.store.state, request, limits, wallClock());
  };
  const before = wishFor(node.context.store.state, pools.spec, name);
  const first = decide();
  if ('refusal' in first) return refuse(first.refusal);
  const asked = first.wish.next;
  const badSource = asked && asked !== before?.next && (await pools.machine.sourceRefusal(asked.definition));
  if (badSource) return refuse(`cannot ${action} pool "${name}", so nothing changed: ${badSource}`);

  // Other requests and passes have gone on meanwhile.
  const decision = decide();
  if ('refusal' in decision) return refuse(decision.refusal);
  if (dryRun) {
    // Only a second copy of a request that has failed since is decided with a failure.
    if (decision.wish.failure !== undefined) return refuse(`cannot ${action} pool "${name}": ${decision.wish.failure}`);
    const warning = asked && displacedLabel(standingPool(pools.spec, name), asked.definition);
    const message = preview(request, before, decision.wish) + (warning ? `; its label would change, ${warning}` : '');
    return answered({ outcome: 'done', message, dryRun });
  }
  const failure = store(node, pools.withReservations(decision.state), request);
  if (failure) return failure;
  node.live.intentChanged();

  const cancelled = cancelledChange(before, decision.wish);
  const status = () => pools.status.pools.find((pool) => pool.name === name);
  let workingSince: number | undefined;
  return {
    isSettled: () => {
      if (!node.live.isSettled(reservationNameOf(name)) || pools.isResizing(name)) return false;
      const pool = status();
      workingSince ??= now();
      return !pool || !isAdvancing(pool) || now() - workingSince >= WORK_PATIENCE_MS;
    },
    reply: () => {
      const pool = status();
      const { outcome, message } = judgePoolChange({ name, action, issuedAt: decision.wish.issuedAt }, pool);
      if (action !== 'cancel' || outcome === 'refused') return { outcome, message, pool };
      return {
        outcome,
        message: `${cancelled ? `cancelled the ${cancelled}` : 'nothing to cancel'}; ${message}`,
        pool,
      };
    },
  };
}

function cancelledChange(before: PoolWish | undefined, after: PoolWish): string | undefined {
  if (before?.next) return before.current ? 'refresh' : 'creation';
  return before?.current?.definition.size === after.current?.definition.size ? undefined : 'growth';
}

function preview({ name, action }: PoolRequest, before: PoolWish | undefined, after: PoolWish): string {
  const size = formatMemory((after.next ?? after.current)?.definition.size ?? 0);
  if (action === 'resize') return `would resize pool "${name}" to ${size}`;
  if (action === 'delete') {
    return before && !isDeleted(before) ? `would delete pool "${name}"` : `there is no pool "${name}" to delete`;
  }
  if (action === 'cancel') {
    const change = cancelledChange(before, after);
    return change ? `would cancel the ${change} of pool "${name}"` : `pool "${name}" has no change to cancel`;
  }
  if (!after.next) return `pool "${name}" is already as asked`;
  return `would reserve ${size} to ${action} pool "${name}", or wait if there is no room`;
}
