import { POOLS_ATTRIBUTE } from '../../../../lib/model/features/pools/spec';
import type { Comparison, Traits } from '../../fleet/convergence/differences';

function traitsOf(pools: readonly (readonly [name?: string, version?: string])[]): Traits {
  return Object.fromEntries(pools.map(([name, version]) => [`pool "${name}"`, version ?? 'present']));
}

/** The version of each pool that a task would get if it started now. */
export const POOL_COMPARISON: Comparison = {
  inStatus({ pools = [] }, isWhole) {
    const mountable = pools.filter((pool) => pool.mountable);
    return isWhole('pools') ? traitsOf(mountable.map(({ name, sourceVersion }) => [name, sourceVersion])) : undefined;
  },
  inAttributes({ [POOLS_ATTRIBUTE]: labels }) {
    // A node with no room for the attribute may have the pools all the same.
    if (labels === undefined) return undefined;
    const pools = labels.split(':').slice(1, -1);
    return traitsOf(pools.map((label) => label.split('@') as [string, string?]));
  },
};
