import type { FeatureModel } from '../../feature';
import { POOLS_ATTRIBUTE, type PoolsSpec } from './spec';
import type { PoolStatus } from './status';
import { POOL_VERBS } from './verbs';

export interface PoolsSpecPart {
  /** Absent where the stack has neither standing nor live pools. */
  readonly pools?: PoolsSpec;
}

export interface PoolsStatusPart {
  readonly pools?: readonly PoolStatus[];
}

export interface PoolsReplyPart {
  /** From `pool`, unless nothing of the pool remains. */
  readonly pool?: PoolStatus;
}

export const POOLS_MODEL: FeatureModel<PoolsSpecPart> = {
  verbs: POOL_VERBS,
  attributeNames: ({ pools }) => (pools ? [POOLS_ATTRIBUTE] : []),
  omissions: { 'pools.description': "pools' sources and progress", 'pools.failed': 'failed pools' },
};
