import type { Lack } from '../../../lib/model/convergence';
import type { CoreSpec } from '../../../lib/model/spec';

/** What a node makes of the specs that have reached it. */
export interface Followed {
  /** What the node works to. */
  readonly spec: CoreSpec;
  /** What the instance registered with ECS by, and so what says the sizes of `ECS_RESERVED_MEMORY` and its daemon. */
  readonly launched: CoreSpec;
  /** What only a new instance can have. */
  readonly fixedLacks: readonly Lack[];
  /** The attributes that any deploy has changed or removed. Absent until a deploy has reached the node. */
  readonly changedAttributes?: readonly string[];
}
