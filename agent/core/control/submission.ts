import { verbNamed } from '../../../lib/model/catalog';
import type { Reply } from '../../../lib/model/features';
import { loggableRequest, verbNameOf } from '../../../lib/model/verbs/requests';
import type { AgentRequest } from '../../../lib/model/verbs/verb';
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

export function loggable(request: AgentRequest): object {
  const verb = verbNamed(verbNameOf(request));
  return verb ? loggableRequest(verb, request) : request;
}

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
