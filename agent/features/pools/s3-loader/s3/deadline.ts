/** How long a call may take, and how long a download may take over each `LEAST_BYTES`. */
export const PATIENCE_MS = 20_000;
/** 16 KiB a second: a thousandth of what S3 gives a connection. */
export const LEAST_BYTES = 320 * 1024;

export interface Deadline {
  readonly signal: AbortSignal;
  /** Cancels the deadline, for work that has its own from here on. Throws if the deadline has passed. */
  lift(): void;
}

/** The SDK's own timeouts end with a reply's headers. This covers its body, and the fetching of credentials too. */
export function attemptWithin<T>(ms: number, work: (deadline: Deadline) => Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const controller = new AbortController();
    const { signal } = controller;
    const timer = setTimeout(() => {
      controller.abort(new Error(`no complete reply came in ${ms / 1000}s`));
      reject(signal.reason);
    }, ms);
    const lift = () => {
      clearTimeout(timer);
      signal.throwIfAborted();
    };
    work({ signal, lift })
      .then(resolve, reject)
      .finally(() => clearTimeout(timer));
  });
}

/** Tells a download that is often cut off, but is getting there, from one that gains a few bytes with each attempt. */
export class DownloadProgress {
  private sinceMark = 0;
  private markedAt = performance.now();

  constructor(private readonly patienceMs: number) {}

  /** Takes the bytes that an attempt gained, and says whether they are enough for its failure not to count. */
  isEnough(gained: number): boolean {
    this.sinceMark += gained;
    if (this.sinceMark >= LEAST_BYTES) [this.sinceMark, this.markedAt] = [0, performance.now()];
    return gained > 0 && performance.now() - this.markedAt < this.patienceMs;
  }
}
