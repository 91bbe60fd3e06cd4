import { formatTime } from '../../lib/model/quantities';
import type { Clock } from './clock';

/** One instant on both clocks, for a pure function that needs both. */
export interface Moment {
  readonly steady: number;
  readonly wall: number;
}

export const momentOf = (clock: Clock): Moment => ({ steady: clock.now(), wall: clock.wallClock() });

/** A time of the steady clock as people's clocks show it. The gap is rounded, so that the text does not flicker. */
export function showTime(clock: Clock, steady: number): string {
  return formatTime(steady + Math.round((clock.wallClock() - clock.now()) / 1000) * 1000);
}
