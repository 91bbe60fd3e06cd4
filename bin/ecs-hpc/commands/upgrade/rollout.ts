import { type Answer, type InstanceResult, resultFor, resultOf } from '../../fleet/instance-result';
import type { Target } from '../../fleet/select/targets';
import { inWaves, type Wave } from '../../fleet/send/waves';

export interface Rollout {
  /** Nodes that need no upgrade, or that no command can reach. */
  readonly settled: readonly InstanceResult[];
  readonly waves: readonly Wave[];
}

/** Orders an upgrade from the nodes' status. The first wave is one node that really changes. */
export function planRollout(statuses: readonly Answer[]): Rollout {
  const settled: InstanceResult[] = [];
  const healthy: Target[] = [];
  const unhealthy: Target[] = [];
  for (const answer of statuses) {
    const { instance, reply } = answer;
    const { agentBuild } = instance.record;
    // An agent whose status cannot be read was reached all the same, and an upgrade may be the cure.
    if (!reply && answer.failure.code !== 'unreadable-reply') settled.push(resultOf(answer));
    else if (reply?.status?.agent.build === agentBuild) {
      settled.push(resultFor(instance, 'done', `already runs the stack's agent, build ${agentBuild}`));
    } else (reply?.status?.state === 'ready' ? healthy : unhealthy).push(instance);
  }
  // An upgrade may cure an unhealthy node, but its failure there says little about the new agent.
  return { settled, waves: inWaves([...healthy, ...unhealthy]) };
}
