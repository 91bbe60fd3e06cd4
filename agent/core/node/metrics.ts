import type { NodeStatus } from '../../../lib/model/features';
import { METRIC_PERIOD_MS, type MetricValues } from '../../../lib/model/metrics';
import { sum } from '../../../lib/model/quantities';
import type { NodeContext } from './ports';

/** A pool's use is reported again once it has moved this many points. */
const POOL_STEP_PERCENT = 5;

function reservationMetrics({ reservations, keptBusy, tasks }: NodeStatus): MetricValues {
  const live = reservations.filter(({ kind }) => kind === 'live');
  if (live.length === 0) return {};
  return {
    reservedMemoryMiB: sum(live.map(({ held }) => held.memoryMiB)),
    waitingMemoryMiB: sum(live.map(({ held, wanted }) => Math.max(0, wanted.memoryMiB - held.memoryMiB))),
    idleNodes: keptBusy && tasks === 0 ? 1 : 0,
  };
}

function fullestPool({ pools = [] }: NodeStatus): number | undefined {
  const shares = pools.flatMap(({ usedMiB, sizeMiB }) => (usedMiB !== undefined && sizeMiB ? [usedMiB / sizeMiB] : []));
  return shares.length === 0 ? undefined : Math.round(100 * Math.max(...shares));
}

/** Logs metrics. Without a live reservation it reports only changes, so that a quiet node makes no calls. */
export class MetricReporter {
  private period?: number;
  private poolUse?: number;
  private gpuFaulty = false;

  constructor(private readonly context: Pick<NodeContext, 'log' | 'now'>) {}

  report(status: NodeStatus): void {
    const metrics = { ...this.periodic(status), ...this.poolChange(status), ...this.gpuChange(status) };
    if (Object.keys(metrics).length > 0) this.context.log.info('metrics', { capacity: status.capacity, metrics });
  }

  private periodic(status: NodeStatus): MetricValues {
    const period = Math.floor(this.context.now() / METRIC_PERIOD_MS);
    // Not in the period of a restart, which the last process may have reported already.
    const isDue = period > (this.period ?? period);
    this.period = period;
    return isDue ? reservationMetrics(status) : {};
  }

  private poolChange(status: NodeStatus): MetricValues {
    const use = fullestPool(status);
    if (use === undefined || (this.poolUse !== undefined && Math.abs(use - this.poolUse) < POOL_STEP_PERCENT))
      return {};
    this.poolUse = use;
    return { poolUsePercent: use };
  }

  private gpuChange({ gpu }: NodeStatus): MetricValues {
    const wasFaulty = this.gpuFaulty;
    this.gpuFaulty = gpu !== undefined && gpu.state !== 'healthy';
    return this.gpuFaulty && !wasFaulty ? { gpuFaults: 1 } : {};
  }
}
