/** Rejects with `message` unless `work` ends in time. The work goes on, unless `cancel` ends it. */
export function withTimeout<T>(work: Promise<T>, timeoutMs: number, message: string, cancel?: () => void): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => {
      reject(new Error(message));
      cancel?.();
    }, timeoutMs);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
