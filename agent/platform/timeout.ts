/** Rejects with `message` unless `work` ends in time. The work goes on: it is for reads that cannot be cancelled. */
export function withTimeout<T>(work: Promise<T>, timeoutMs: number, message: string): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(reject, timeoutMs, new Error(message));
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
