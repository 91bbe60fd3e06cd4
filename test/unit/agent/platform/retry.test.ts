import { retry } from '../../../../agent/platform/retry';

/** Fails `count` times, and then succeeds. */
function failing(count: number) {
  let calls = 0;
  return jest.fn(async () => {
    if (++calls <= count) throw new Error(`failure ${calls}`);
    return 'done';
  });
}

test('returns the first success', async () => {
  const work = failing(2);
  expect(await retry(work, { attempts: 5, pauseMs: 0 })).toBe('done');
  expect(work).toHaveBeenCalledTimes(3);
});

test('fails with the last error, and tells only of the earlier ones', async () => {
  const onRetry = jest.fn();
  await expect(retry(failing(9), { attempts: 3, pauseMs: 0, onRetry })).rejects.toThrow('failure 3');
  expect(onRetry.mock.calls.map(([error]) => error.message)).toEqual(['failure 1', 'failure 2']);
});

test('fails at once with an error that is not retryable', async () => {
  await expect(retry(failing(1), { attempts: 3, pauseMs: 0, isRetryable: () => false })).rejects.toThrow('failure 1');
});

test('fails when it is aborted during a pause', async () => {
  const work = failing(1);
  await expect(retry(work, { attempts: 2, pauseMs: 60_000, signal: AbortSignal.timeout(20) })).rejects.toThrow(
    'aborted',
  );
  expect(work).toHaveBeenCalledTimes(1);
});
