import { setTimeout as sleep } from 'node:timers/promises';

export interface RetryOptions {
  /** The first one included. */
  readonly attempts: number;
  readonly pauseMs: number;
  /** @default every error is */
  readonly isRetryable?: (error: unknown) => boolean;
  /** Hears each error after which there will be another attempt. */
  readonly onRetry?: (error: unknown) => void;
  /** Cuts a pause short, and rejects. */
  readonly signal?: AbortSignal;
}

/**
 * Waits until `work` succeeds, or throws its last error. It is for boot steps, loads and upgrades.
 * A step of a pass must not hold up the others, so it uses a `Retrier` instead.
 */
export async function retry<T>(work: () => Promise<T>, options: RetryOptions): Promise<T> {
  const { attempts, pauseMs, isRetryable = () => true, onRetry, signal } = options;
  for (let attempt = 1; ; attempt++) {
    try {
      return await work();
    } catch (error) {
      if (attempt >= attempts || !isRetryable(error)) throw error;
      onRetry?.(error);
      await sleep(pauseMs, undefined, { signal });
    }
  }
}
