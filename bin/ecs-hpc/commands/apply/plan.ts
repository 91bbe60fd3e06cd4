import { hasStacksSpec, reportInStatus } from '../../fleet/convergence/verdict';
import { type Answer, type InstanceResult, resultOf } from '../../fleet/instance-result';
import type { Target } from '../../fleet/select/targets';
import { inWaves, type Wave } from '../../fleet/send/waves';

/** One node and then ten finish their work before more are sent it. To wait for every wave would take a fleet hours. */
const TRIAL_WAVES = 2;

export interface ApplyPlan {
  /** Nodes that no command can reach. */
  readonly unreached: readonly InstanceResult[];
  readonly waves: readonly Wave[];
  /** The waves that must get through their work, such as loading a pool, before the next one goes. */
  readonly trials: readonly Wave[];
}

type Rank = 'failed' | 'healthy' | 'unhealthy' | 'reached';

function rankOf({ instance, reply }: Answer): Rank {
  const report = reportInStatus(reply);
  const isReady = reply?.status?.state === 'ready';
  if (!hasStacksSpec(instance, report) || report.build !== instance.record.agentBuild) {
    return isReady ? 'healthy' : 'unhealthy';
  }
  const hasFailed = report.convergence?.lacks.some(({ kind }) => kind === 'failed');
  return hasFailed && !reply?.status?.retirement ? 'failed' : 'reached';
}

/**
 * Orders the nodes by their status. One on which this spec has failed tries again before the spec goes further.
 * Otherwise the first is a healthy node that really changes, since a failure on another says little about the spec.
 */
export function planApply(statuses: readonly Answer[]): ApplyPlan {
  // An agent whose status cannot be read was reached all the same, and the stack's agent may be the cure.
  const isReached = ({ reply, failure }: Answer) => reply !== undefined || failure.code === 'unreadable-reply';
  const ranked = (rank: Rank): Target[] =>
    statuses.filter((answer) => isReached(answer) && rankOf(answer) === rank).map(({ instance }) => instance);
  const changing = inWaves([...ranked('failed'), ...ranked('healthy'), ...ranked('unhealthy')]);
  return {
    unreached: statuses.filter((answer) => !isReached(answer)).map(resultOf),
    waves: [...changing, ranked('reached')].filter((wave) => wave.length > 0),
    trials: changing.slice(0, -1).slice(0, TRIAL_WAVES),
  };
}
