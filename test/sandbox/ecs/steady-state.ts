import { setTimeout as sleep } from 'node:timers/promises';
import type { EcsModel } from './model';

const POLL_MS = 20;

/** Resolves when a service's last deployment has completed. Rejects if the circuit breaker fails it, or on real time. */
export async function steadyState(
  ecs: EcsModel,
  cluster: string,
  serviceName: string,
  timeoutMs: number,
): Promise<void> {
  for (const deadline = performance.now() + timeoutMs; ; await sleep(POLL_MS)) {
    const { state, failedStarts } = ecs.rolloutOf(cluster, serviceName);
    if (state === 'COMPLETED') return;
    if (state === 'FAILED') throw new Error(`the circuit breaker failed the deployment of service ${serviceName}`);
    if (performance.now() > deadline) {
      throw new Error(`service ${serviceName} did not stabilize in ${timeoutMs} ms (failed starts: ${failedStarts})`);
    }
  }
}
