import type { Problem } from '../../lib/model/protocol';
import type { Clock } from './clock';
import { describeError } from './errors';
import type { Log } from './log';

interface Timing extends Pick<Clock, 'now'> {
  /** From 0 to 1. */
  random(): number;
}

/** A delay that doubles each time it is taken. */
export class Backoff {
  private count = 0;
  private until = 0;

  constructor(
    private readonly timing: Timing,
    private readonly firstMs: number,
    private readonly longestMs: number,
  ) {}

  get isOver(): boolean {
    return this.timing.now() >= this.until;
  }

  extend(): void {
    const delay = Math.min(this.firstMs * 2 ** this.count++, this.longestMs);
    this.until = this.timing.now() + delay * (1 - this.timing.random() / 2);
  }

  reset(): void {
    this.count = 0;
    this.until = 0;
  }
}

/** Throttling and the ECS agent's routine reconnections pass well within this. */
const PROBLEM_AFTER_MS = 60_000;

/**
 * Retries one kind of step without blocking: a failure is logged and kept, and later passes try again with back-off.
 * Code that can wait for the result uses `retry` instead.
 */
export class Retrier {
  /** Unlike `error`, this outlives a reset. */
  lastError?: string;
  private readonly backoff: Backoff;
  private failure?: { readonly first: number; readonly last: number; readonly message: string };

  /** @param action completes "cannot …" */
  constructor(
    private readonly context: Timing & { readonly log: Log },
    private readonly action: string,
  ) {
    this.backoff = new Backoff(context, 500, 60_000);
  }

  get error(): string | undefined {
    return this.failure && `cannot ${this.action}: ${this.failure.message}`;
  }

  get problems(): Problem[] {
    const lasting = this.failure && this.failure.last - this.failure.first >= PROBLEM_AFTER_MS;
    return lasting && this.error ? [{ code: 'step-failing', message: this.error }] : [];
  }

  /** Runs `step` unless it is backing off, and says whether it ran and succeeded. */
  async attempt(step: () => unknown): Promise<boolean> {
    if (!this.backoff.isOver) return false;
    try {
      await step();
      this.reset();
      return true;
    } catch (error) {
      const now = this.context.now();
      const message = describeError(error);
      if (message !== this.failure?.message) this.context.log.warn(`cannot ${this.action}: ${message}`);
      this.failure = { first: this.failure?.first ?? now, last: now, message };
      this.lastError = this.error;
      this.backoff.extend();
      return false;
    }
  }

  /** For when the step has nothing left to do. */
  reset(): void {
    this.failure = undefined;
    this.backoff.reset();
  }
}

/** Like `Promise.all`, but rejects only once every promise has ended, so that no call outlives its pass. */
export async function allEnded(promises: readonly Promise<unknown>[]): Promise<void> {
  const failure = (await Promise.allSettled(promises)).find((result) => result.status === 'rejected');
  if (failure) throw failure.reason;
}
