import { chunks } from '../../aws/rate-limits';
import { type InstanceResult, resultFor } from '../instance-result';
import { resolveLimit } from '../select/limits';
import type { Selection } from '../select/selection';
import type { Target } from '../select/targets';

const FIRST_BATCH = 10;
const LATER_BATCHES = 50;

export type Wave = readonly Target[];

/** One node, then ten, then fifty at a time. */
export function inWaves(order: readonly Target[]): Wave[] {
  const waves = [
    order.slice(0, 1),
    order.slice(1, 1 + FIRST_BATCH),
    ...chunks(order.slice(1 + FIRST_BATCH), LATER_BATCHES),
  ];
  return waves.filter((wave) => wave.length > 0);
}

export const isSetback = ({ outcome }: InstanceResult) => outcome === 'refused' || outcome === 'failed';

/** Unlike other changes, a rollout allows no error unless it is told to. */
export function errorsAllowed({ maxErrors }: Selection, instances: number): number {
  return maxErrors ? resolveLimit(maxErrors, instances) : 0;
}

export interface RolloutRules {
  /** Such as `the upgrade`. */
  readonly name: string;
  readonly maxErrors?: number;
  /** @default the node refused or failed */
  countsAsError?(result: InstanceResult, wave: Wave): boolean;
}

/** Sends wave after wave, and touches no more nodes once more than `maxErrors` have not come through. */
export async function rollOut(
  waves: readonly Wave[],
  sendWave: (wave: Wave) => Promise<InstanceResult[]>,
  { name, maxErrors = 0, countsAsError = isSetback }: RolloutRules,
): Promise<InstanceResult[]> {
  const results: InstanceResult[] = [];
  const errors: InstanceResult[] = [];
  for (const wave of waves) {
    const stoppedAt = errors[maxErrors];
    if (stoppedAt) {
      const untouched = `not touched, since ${name} stopped at ${stoppedAt.instanceId}`;
      results.push(
        ...wave.map((target) => ({ ...resultFor(target, 'skipped', untouched), code: 'not-sent' as const })),
      );
    } else {
      const ofWave = await sendWave(wave);
      results.push(...ofWave);
      errors.push(...ofWave.filter((result) => countsAsError(result, wave)));
    }
  }
  return results;
}
