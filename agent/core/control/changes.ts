import type { PartitionRequest } from '../../../lib/model/features/partitions/partitions';
import type { PoolRequest } from '../../../lib/model/features/pools/verbs';
import type { AgentRequest } from '../../../lib/model/protocol';
import type { NodeReconciler } from '../node/reconciler';
import { submitReservation } from '../claims/submit';
import { submitRetire } from '../retirement/submit';
import { answered, type Submission } from './submission';

/** A change that is not refused is on disk by the time this returns. */
export function submit(
  node: NodeReconciler,
  request: Exclude<AgentRequest, PoolRequest | PartitionRequest>,
): Submission {
  if (request.verb === 'status') {
    const status = node.status();
    return answered({ outcome: 'done', message: `the node is ${status.state}`, status });
  }
  return request.verb === 'retire' ? submitRetire(node, request) : submitReservation(node, request);
}
