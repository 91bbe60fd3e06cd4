/** S3 gives a connection about 50 MiB/s, so it takes this many to fill 100 Gbit/s. */
export const MAX_CONNECTIONS = 250;
const CONNECTIONS_PER_THREAD = 16;
/** Well below what a thread can decrypt and store. One that gets less is taken to be waiting for S3. */
const THREAD_BYTES_PER_SECOND = 128 * 2 ** 20;
/** Connections that get less than this each are held back by the link, and more of them would miss their deadlines. */
const LEAST_SHARE_BYTES_PER_SECOND = 256 * 1024;

/**
 * Decides how many requests run at once, and whose turn it is. More than the threads need would only cost handshakes
 * and cache, so the number starts in step with them and grows while they are short of bytes.
 */
export class Connections {
  private limit: number;
  private running = 0;
  private finished = 0;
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
      this.finished++;
      this.admit();
    }
  }

  /** Takes what all connections have received since the last call, and how long ago that was. */
  adjust(bytes: number, seconds: number): void {
    const isShort = bytes / seconds < this.threads * THREAD_BYTES_PER_SECOND;
    // Small files bring few bytes however fast the link is, so a finished request counts for some.
    const isLinkFull =
      (bytes + this.finished * LEAST_SHARE_BYTES_PER_SECOND) / seconds < this.limit * LEAST_SHARE_BYTES_PER_SECOND;
    this.finished = 0;
    if (this.waiting.size === 0 || !isShort || isLinkFull) return;
    this.limit = Math.min(2 * this.limit, MAX_CONNECTIONS);
    this.admit();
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
