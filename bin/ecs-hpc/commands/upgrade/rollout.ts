import { chunks } from '../../aws/rate-limits';
import { type Answer, type InstanceResult, resultFor, resultOf } from '../../fleet/instance-result';
import type { Target } from '../../fleet/select/targets';

const FIRST_BATCH = 10;
const LATER_BATCHES = 50;

export interface Rollout {
  /** Nodes that need no upgrade, or that no command can reach. */
  readonly settled: readonly InstanceResult[];
  readonly waves: readonly (readonly Target[])[];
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
  const order = [...healthy, ...unhealthy];
  const waves = [
    order.slice(0, 1),
    order.slice(1, 1 + FIRST_BATCH),
    ...chunks(order.slice(1 + FIRST_BATCH), LATER_BATCHES),
  ];
  return { settled, waves: waves.filter((wave) => wave.length > 0) };
}

/** Upgrades wave after wave, and touches no more nodes once more than `maxErrors` have not come through. */
export async function rollOut(
  waves: Rollout['waves'],
  upgradeWave: (wave: readonly Target[]) => Promise<Answer[]>,
  maxErrors = 0,
): Promise<InstanceResult[]> {
  const results: InstanceResult[] = [];
  const failures: InstanceResult[] = [];
  for (const wave of waves) {
    const stoppedAt = failures[maxErrors];
    const untouched = `not touched, since the upgrade stopped at ${stoppedAt?.instanceId}`;
    const ofWave = stoppedAt
      ? wave.map((target) => resultFor(target, 'skipped', untouched))
      : (await upgradeWave(wave)).map(resultOf);
    results.push(...ofWave);
    failures.push(...ofWave.filter(({ outcome }) => outcome === 'refused' || outcome === 'failed'));
  }
  return results;
}
