import type { PoolsSpecPart } from '../../model/features/pools';
import { POOL_VERBS } from '../../model/features/pools/verbs';
import type { FeatureContext, NodeFeature } from '../../node/feature';
import { CapacityPools } from './capacity-pools';

export interface PoolsFeature extends NodeFeature<PoolsSpecPart> {
  readonly standing: Pick<CapacityPools, 'add'>;
}

/** Memory that tasks share: standing pools, which the stack defines, and live ones, which operators create. */
export function poolsFeature(context: FeatureContext): PoolsFeature {
  const pools = new CapacityPools(context.scope, 'Pools', context);
  return {
    standing: pools,
    spec: () => ({ pools: pools.spec }),
    reservations: () => pools.reservations,
    policies: pools,
    lastingPermissions: () => pools.standingPermissions,
    verbs: POOL_VERBS,
    // Also without `livePools`, since operators refresh standing pools.
    hasDocuments: () => pools.spec !== undefined,
    documentsId: 'PoolDocuments',
  };
}
