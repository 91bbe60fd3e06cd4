import { setTimeout as sleep } from 'node:timers/promises';

/** For calls that take only so many items. */
export function chunks<T>(items: readonly T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, index) =>
    items.slice(index * size, (index + 1) * size),
  );
}

/** Our share of one of the account's request rates. */
export class TokenBucket {
  private fullAt = 0;

  constructor(
    readonly burst: number,
    private readonly perSecond: number,
  ) {}

  /** How long it takes to earn `cost`. */
  timeFor(cost: number): number {
    return (cost / this.perSecond) * 1000;
  }

  async spend(cost: number): Promise<void> {
    const now = performance.now();
    this.fullAt = Math.max(this.fullAt, now) + this.timeFor(cost);
    const waitMs = this.fullAt - now - this.timeFor(this.burst);
    if (waitMs > 0) await sleep(waitMs);
  }
}

/** The pause of every retry and poll: it sleeps longer each time. The jitter keeps concurrent callers apart. */
export function backOff(firstMs: number, longestMs: number): () => Promise<void> {
  let ms = firstMs;
  return () => {
    const pause = ms * (0.75 + Math.random() / 2);
    ms = Math.min(ms * 1.5, longestMs);
    return sleep(pause);
  };
}
