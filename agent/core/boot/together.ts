/** For a loader to be killed and its container removed. A step that takes longer is left behind. */
const WIND_DOWN_MS = 3000;

/**
 * Runs all of `branches` at once. The first to fail aborts `failure`, and its error is thrown once the others have
 * ended or had their time. What they throw in turn is only an echo of it.
 */
export async function together(failure: AbortController, branches: readonly (() => unknown)[]): Promise<void> {
  const running = branches.map(async (branch) => branch());
  try {
    await Promise.all(running);
  } catch (error) {
    failure.abort(error);
    let timer: NodeJS.Timeout | undefined;
    const timeUp = new Promise((resolve) => {
      timer = setTimeout(resolve, WIND_DOWN_MS);
    });
    await Promise.race([Promise.allSettled(running), timeUp]);
    clearTimeout(timer);
    throw failure.signal.reason;
  }
}
