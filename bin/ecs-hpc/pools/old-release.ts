import { Failure } from '../failure';
import type { Answer } from '../results';

/** The first release had pools, and no `pool cancel`. This says whether the stack or the agent is from then. */
export function explainOldRelease(answer: Answer): Answer {
  const { instance, commandId, reply, failure } = answer;
  if (failure?.code === 'no-document' && instance.record.documents['pool-refresh']) {
    const message =
      'its stack is older than `pool cancel`; deploy it with this version of cdk-ecs-hpc, then run `ecs-hpc upgrade`';
    return { instance, commandId, failure: new Failure('no-document', message) };
  }
  if (reply?.outcome === 'refused' && reply.message.startsWith("unknown command 'cancel'")) {
    const message = 'its agent is older than `pool cancel`; run `ecs-hpc upgrade`, then cancel again';
    return { instance, commandId, reply: { ...reply, message } };
  }
  return answer;
}
