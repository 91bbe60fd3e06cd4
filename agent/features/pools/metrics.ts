import type { PoolsStatusPart } from '../../../lib/model/features/pools';
import type { MetricValues } from '../../../lib/model/metrics';
import type { CoreStatus } from '../../../lib/model/protocol';

/** The use is reported again once it has moved this many points. */
const STEP_PERCENT = 5;

/** Reports the use of the fullest pool when it changes. */
export function poolMetrics(): (status: CoreStatus & PoolsStatusPart) => MetricValues {
  let reported: number | undefined;
  return ({ pools = [] }) => {
    const shares = pools.flatMap(({ usedMiB, sizeMiB }) =>
      usedMiB !== undefined && sizeMiB ? [usedMiB / sizeMiB] : [],
    );
    if (shares.length === 0) return {};
    const use = Math.round(100 * Math.max(...shares));
    if (reported !== undefined && Math.abs(use - reported) < STEP_PERCENT) return {};
    reported = use;
    return { poolUsePercent: use };
  };
}
