import { isEnding } from '../../core/claims/slices';
import { standingStatuses } from '../../core/claims/status';
import type { NodeContext, Observation } from '../../core/node/ports';

/** A node that has just joined is given tasks along with its placeholder, and they must find their pools. */
const FIRST_PLACEMENT_MS = 2 * 60_000;

/** Notices when the DAEMON service's placeholder, which holds what `ECS_RESERVED_MEMORY` cannot, is gone. */
export class StandingWatch {
  private expectedBy?: number;

  constructor(private readonly context: Pick<NodeContext, 'spec'>) {}

  /** For a placeholder that was missed before the agent restarted. It gets no time to arrive. Returns the shortfall. */
  presumeGone(): Map<string, number> {
    this.expectedBy = 0;
    return this.shortfall({ tasks: [], at: 0 });
  }

  /** MiB that each standing reservation lacks, by name. */
  shortfall({ tasks, at }: Pick<Observation, 'tasks' | 'at'>): Map<string, number> {
    const { reservations, placeholder } = this.context.spec;
    const isPlaced = tasks.some((task) => task.family === placeholder.standingFamily && !isEnding(task));
    this.expectedBy = isPlaced ? at : (this.expectedBy ?? at + FIRST_PLACEMENT_MS);
    const statuses = standingStatuses(reservations, {
      registered: true,
      isStandingRunning: isPlaced || at < this.expectedBy,
    });
    return new Map(statuses.map(({ name, wanted, held }) => [name, wanted.memoryMiB - held.memoryMiB]));
  }
}
