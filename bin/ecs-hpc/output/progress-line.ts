import { formatDuration } from '../../../lib/model/quantities';
import type { ChangeTracker } from '../fleet/change-tracker';

export interface Progress {
  readonly answered: number;
  readonly total: number;
  readonly elapsedMs: number;
  /** How long pacing alone will keep the last instance waiting. */
  readonly pacedMs: number;
  /** For a change. */
  readonly tracker?: ChangeTracker;
}

/** The first answers are slowed by the start, so the rate means little before this share has come. */
const LEAST_SHARE_FOR_RATE = 0.1;
const WORTH_SAYING_MS = 5000;

export function describeProgress({ answered, total, elapsedMs, pacedMs }: Progress): string {
  const byRate = answered > total * LEAST_SHARE_FOR_RATE ? (elapsedMs / answered) * (total - answered) : 0;
  const leftMs = Math.max(byRate, pacedMs);
  const step = leftMs > 120_000 ? 60_000 : WORTH_SAYING_MS;
  const estimate = leftMs < WORTH_SAYING_MS ? '' : `, about ${formatDuration(Math.round(leftMs / step) * step)} left`;
  return `${answered} of ${total} answered${estimate}`;
}
