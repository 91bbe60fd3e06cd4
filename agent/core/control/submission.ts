import { loggablePoolRequest } from '../../../lib/model/features/pools/verbs';
import type { AgentRequest, Reply } from '../../../lib/model/protocol';
import { describeError } from '../../platform/errors';
import type { NodeReconciler } from '../node/reconciler';
import type { State } from '../state/state';

/** A request that has been refused, answered, or stored for the passes to carry out. */
export interface Submission {
  /** Nothing was stored, so no pass is needed. */
  readonly isFinal?: boolean;
  /** Whether waiting for more passes would add nothing to the reply. */
  isSettled(): boolean;
  reply(): Reply;
}

export const answered = (reply: Reply): Submission => ({ isFinal: true, isSettled: () => true, reply: () => reply });
export const refused = (message: string): Reply => ({ outcome: 'refused', message });

export const loggable = (request: AgentRequest) => (request.verb === 'pool' ? loggablePoolRequest(request) : request);

/** Returns the refusal, if the change cannot be stored. */
export function store(node: NodeReconciler, state: State, request: AgentRequest): Submission | undefined {
  try {
    node.context.store.commit(state);
  } catch (error) {
    return answered(
      refused(`cannot store the change, so nothing changed: ${describeError(error)}; free space on the node`),
    );
  }
  node.context.log.info('accepted a change', { request: loggable(request) });
  return undefined;
}

export const because = (detail: string | undefined) => (detail ? `: ${detail}` : '');
