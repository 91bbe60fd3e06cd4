import { METRIC_PERIOD_MS, type MetricValues } from '../../../lib/model/metrics';
import type { CoreStatus } from '../../../lib/model/protocol';
import { sum } from '../../../lib/model/quantities';
import type { NodePart } from './part';
import type { NodeContext } from './ports';

function reservationMetrics({ reservations, keptBusy, tasks }: CoreStatus, leavesWhenIdle: boolean): MetricValues {
  const live = reservations.filter(({ kind }) => kind === 'live');
  if (live.length === 0) return {};
  const isKept = keptBusy && !(leavesWhenIdle && live.every(({ persisted }) => persisted));
  return {
    reservedMemoryMiB: sum(live.map(({ held }) => held.memoryMiB)),
    waitingMemoryMiB: sum(live.map(({ held, wanted }) => Math.max(0, wanted.memoryMiB - held.memoryMiB))),
    idleNodes: isKept && tasks === 0 ? 1 : 0,
  };
}

/** Logs metrics. Without a live reservation it reports only changes, so that a quiet node makes no calls. */
export class MetricReporter {
  private period?: number;

  constructor(
    private readonly context: Pick<NodeContext, 'spec' | 'log' | 'now'>,
    private readonly parts: readonly NodePart[],
  ) {}

  report(status: CoreStatus): void {
    const metrics = Object.assign(this.periodic(status), ...this.parts.map((part) => part.metrics?.(status)));
    if (Object.keys(metrics).length > 0) this.context.log.info('metrics', { capacity: status.capacity, metrics });
  }

  private periodic(status: CoreStatus): MetricValues {
    const period = Math.floor(this.context.now() / METRIC_PERIOD_MS);
    // Not in the period of a restart, which the last process may have reported already.
    const isDue = period > (this.period ?? period);
    this.period = period;
    return isDue ? reservationMetrics(status, this.context.spec.leaving?.idleTimeoutMs !== undefined) : {};
  }
}
