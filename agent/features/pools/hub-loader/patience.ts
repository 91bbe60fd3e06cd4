import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from '../../../../lib/model/quantities';
import { RateLimited, Refusal } from './hub';

const LONGEST_PAUSE_MS = 30_000;
/** The Hub counts requests in windows of five minutes. The agent ends a loader that says nothing for ten. */
const LONGEST_WAIT_MS = 5 * 60_000;

export interface Patience {
  /** Failures in a row. A 429 is not one. */
  readonly attempts: number;
  /** The first pause. Each further one is twice as long. */
  readonly pauseMs: number;
  /** How long one request may wait for a rate limit, in all. */
  readonly rateLimitMs: number;
  readonly signal: AbortSignal;
  onRateLimit(): void;
}

/**
 * Tries `work` until it succeeds. `retry` cannot wait as long as an answer says, nor forgive a try that got further.
 *
 * @param what completes "cannot …"
 * @param position how far the work has got
 */
export async function persevere<T>(what: string, patience: Patience, work: () => Promise<T>, position = () => 0) {
  const { attempts, pauseMs, rateLimitMs, signal } = patience;
  const backOff = (times: number) => Math.min(pauseMs * 2 ** times, LONGEST_PAUSE_MS);
  let failures = 0;
  let limits = 0;
  let waitedMs = 0;
  for (;;) {
    const before = position();
    let waitMs: number;
    try {
      return await work();
    } catch (error) {
      // A name with several addresses fails with a code and no message.
      const cause = (error as Error).message || (error as NodeJS.ErrnoException).code;
      if (error instanceof Refusal) throw new Error(`cannot ${what}: ${cause}`);
      if (error instanceof RateLimited) {
        if (waitedMs >= rateLimitMs) {
          throw new Error(
            `cannot ${what}: the Hub's rate limit has held for ${formatDuration(rateLimitMs)}; ` +
              'give the source a token, or copy the files to S3',
          );
        }
        waitMs = Math.min(Math.max(error.waitMs ?? 0, backOff(limits++)), LONGEST_WAIT_MS);
        waitedMs += waitMs;
        patience.onRateLimit();
      } else {
        failures = position() > before ? 0 : failures + 1;
        if (failures >= attempts) throw new Error(`cannot ${what}, after ${attempts} tries: ${cause}`);
        waitMs = backOff(failures - 1);
      }
    }
    // A fleet behind one address is told the same time.
    await sleep(waitMs + Math.random() * pauseMs, undefined, { signal });
  }
}
