import type { AgentRequest } from '../../../lib/model/verbs/verb';
import { submitReservation } from '../claims/submit';
import type { NodeReconciler } from '../node/reconciler';
import { submitRetire } from '../retirement/submit';
import { answered, type Submission } from './submission';

/** A change that is not refused is on disk by the time this returns. */
export function submit(node: NodeReconciler, request: AgentRequest): Submission {
  if (request.verb === 'status') {
    const status = node.status();
    return answered({ outcome: 'done', message: `the node is ${status.state}`, status });
  }
  return request.verb === 'retire' ? submitRetire(node, request as never) : submitReservation(node, request as never);
}
