import { isWanted, type Service, type Task } from './state';

/* A REPLICA service's arithmetic, by the SDK's `DeploymentConfiguration` and "Draining Amazon ECS container instances". */

export interface RollingPlan {
  readonly stop: Task[];
  /** How many tasks the service has that it will keep. */
  readonly kept: number;
  readonly start: number;
}

const isRunning = (task: Task) => task.lastStatus === 'RUNNING';

/**
 * @param tasks all that have not stopped
 * @param mustGo true of a task of an earlier deployment, or on a draining instance
 */
export function planRolling(service: Service, tasks: Task[], mustGo: (task: Task) => boolean): RollingPlan {
  const { desiredCount = 1, deploymentConfiguration } = service;
  const { minimumHealthyPercent = 100, maximumPercent = 200 } = deploymentConfiguration ?? {};
  const wanted = tasks.filter(isWanted);
  const going = wanted.filter(mustGo);
  const staying = wanted.filter((task) => !mustGo(task)).sort((a, b) => Number(isRunning(b)) - Number(isRunning(a)));
  const surplus = staying.splice(desiredCount);

  const healthy = [...going, ...staying].filter(isRunning).length;
  const spare = Math.max(healthy - Math.ceil((desiredCount * minimumHealthyPercent) / 100), 0);
  const room = Math.floor((desiredCount * maximumPercent) / 100) - tasks.length;
  return {
    stop: [...surplus, ...going.filter((task) => !isRunning(task)), ...going.filter(isRunning).slice(0, spare)],
    kept: staying.length,
    start: Math.max(Math.min(desiredCount - staying.length, room), 0),
  };
}

/** How many failed starts fail a deployment (SDK, `ServiceDeploymentCircuitBreaker.threshold`). */
export function failureThreshold({ desiredCount = 1, deploymentConfiguration }: Service): number {
  if (!deploymentConfiguration?.deploymentCircuitBreaker?.enable) return Number.POSITIVE_INFINITY;
  return Math.min(Math.max(Math.ceil(desiredCount / 2), 3), 200);
}
