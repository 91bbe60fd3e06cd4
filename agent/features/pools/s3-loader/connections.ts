/** S3 gives a connection about 50 MiB/s, so it takes this many to fill 100 Gbit/s. */
export const MAX_CONNECTIONS = 250;
const CONNECTIONS_PER_THREAD = 16;
/** Well below what a thread can decrypt and store. One that gets less is taken to be waiting for S3. */
const THREAD_BYTES_PER_SECOND = 128 * 2 ** 20;
const MIN_CONNECTIONS = 8;

/**
 * Decides how many requests run at once, and whose turn it is. More than the threads need would only cost handshakes
 * and cache, so the number starts in step with them and grows while they are short of bytes.
 */
export class Connections {
  private limit: number;
  private ceiling = MAX_CONNECTIONS;
  private running = 0;
  private turn = 0;
  /** By file, in the order of their first request. */
  private readonly waiting = new Map<unknown, (() => void)[]>();

  constructor(private readonly threads: number) {
    this.limit = Math.min(threads * CONNECTIONS_PER_THREAD, MAX_CONNECTIONS);
  }

  async use<T>(file: unknown, request: () => Promise<T>): Promise<T> {
    await new Promise<void>((start) => {
      this.waiting.set(file, [...(this.waiting.get(file) ?? []), start]);
      this.admit();
    });
    try {
      return await request();
    } finally {
      this.running--;
      this.admit();
    }
  }

  /** Takes the rate at which all connections have lately been receiving. */
  adjust(bytesPerSecond: number): void {
    if (this.waiting.size === 0 || bytesPerSecond >= this.threads * THREAD_BYTES_PER_SECOND) return;
    this.limit = Math.min(2 * this.limit, this.ceiling);
    this.admit();
  }

  /** For a download that fell behind its least pace: a slow link may be shared among too many. */
  backOff(): void {
    // Those that were started under a higher limit say nothing about this one.
    if (this.running > this.limit) return;
    this.limit = Math.max(Math.floor(this.limit / 2), MIN_CONNECTIONS);
    this.ceiling = this.limit;
  }

  /** The oldest few files take turns, since the kernel lets only one thread at a time write to a file. */
  private admit(): void {
    while (this.running < this.limit && this.waiting.size > 0) {
      let skipped = this.turn++ % Math.min(this.waiting.size, 4 * this.threads);
      for (const [file, starts] of this.waiting) {
        if (skipped-- > 0) continue;
        this.running++;
        starts.shift()?.();
        if (starts.length === 0) this.waiting.delete(file);
        break;
      }
    }
  }
}
