export function chunks<T>(items: readonly T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, index) =>
    items.slice(index * size, (index + 1) * size),
  );
}

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** A token bucket: our share of one of the account's request rates. */
export class Budget {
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

/** Returns a function that sleeps longer each time. The jitter keeps concurrent callers apart. */
export function backOff(firstMs: number, longestMs: number): () => Promise<void> {
  let ms = firstMs;
  return () => {
    const pause = ms * (0.75 + Math.random() / 2);
    ms = Math.min(ms * 1.5, longestMs);
    return sleep(pause);
  };
}
