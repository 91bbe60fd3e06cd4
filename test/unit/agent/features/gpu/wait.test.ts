import { waitForGpus } from '../../../../../agent/features/gpu/wait';
import { failedSample, sampleOf } from './samples';

/* On a simulated clock. */

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

const after = (ms, value) => new Promise((resolve) => setTimeout(resolve, ms, value));

/** Each part of `machine` is a function of the time since the wait began. */
async function wait(machine, options = {}) {
  const { nodes = () => 4, sample = () => sampleOf(4), lacksFabricManager = () => false } = machine;
  const start = Date.now();
  const now = () => Date.now() - start;
  const [lines, samples] = [[], []];
  const nvidia = {
    deviceNodes: () => ({ gpus: nodes(now()), control: nodes(now()) > 0 }),
    sample: async (timeoutMs) => {
      samples.push(now());
      return sample(now(), timeoutMs);
    },
    lacksFabricManager: async () => lacksFabricManager(now()),
  };
  const settings = { expected: 4, attempts: 10, intervalMs: 3000, ...options };
  const result = waitForGpus({ nvidia, log: (line) => lines.push(line) }, settings);
  let ended = false;
  result.finally(() => {
    ended = true;
  });
  while (!ended) await jest.advanceTimersByTimeAsync(1000);
  return { ...(await result), lines, samples };
}

test('GPUs that are there cost one sample and no wait', async () => {
  expect(await wait({})).toMatchObject({
    found: 4,
    waitedMs: 0,
    samples: [0],
    lines: ['attempt 1 of 10: 4 of 4 GPUs ready after 0ms'],
  });
});

test('a CPU instance is not even looked at', async () => {
  expect(await wait({ nodes: () => 0 }, { expected: 0 })).toMatchObject({ waitedMs: 0, samples: [], lines: [] });
});

test.each([1003, 29_007])('a device node that is %d ms late is noticed within a tick', async (late) => {
  const { obstacle, waitedMs, samples } = await wait({ nodes: (now) => (now < late ? 0 : 4) });
  expect(obstacle).toBeUndefined();
  expect(waitedMs - late).toBeLessThan(20);
  expect(samples).toEqual([waitedMs]);
});

test.each([1003, 29_007])('a driver that is %d ms late is noticed within a pause', async (late) => {
  const { obstacle, waitedMs } = await wait({ sample: (now) => (now < late ? failedSample('driver') : sampleOf(4)) });
  expect(obstacle).toBeUndefined();
  expect(waitedMs - late).toBeLessThan(60);
});

test('one round logs each attempt, asks nvidia-smi once in each, and gives up after 30 s', async () => {
  const { found, waitedMs, lines, samples } = await wait({ nodes: () => 3, sample: () => sampleOf(3) });
  expect([found, waitedMs, lines.length, samples.length]).toEqual([3, 30_000, 11, 11]);
  expect(lines.slice(-2)).toEqual([
    'attempt 10 of 10: 3 of 4 GPUs ready after 27s: /dev has 3 of 4 GPU device nodes; waiting up to 3s',
    'gave up: 3 of 4 GPUs ready after 30s: /dev has 3 of 4 GPU device nodes',
  ]);
});

test('rounds repeat until the timeout', async () => {
  const { obstacle, lines } = await wait({ nodes: (now) => (now < 90_010 ? 0 : 4) }, { timeoutMs: 900_000 });
  expect(obstacle).toBeUndefined();
  expect(lines.at(-1)).toBe('round 4, attempt 1 of 10: 4 of 4 GPUs ready after 1m 30s');
});

test('a driver that keeps failing is asked ever more rarely, down to once an attempt', async () => {
  const { obstacle, samples } = await wait({ sample: () => failedSample('driver') }, { timeoutMs: 400_000 });
  expect(obstacle).toBe('it is driver');
  expect(samples.filter((at) => at >= 340_000 && at < 400_000)).toHaveLength(20);
});

test('a hung driver stops neither the log nor the clock, and gets longer each time', async () => {
  const { waitedMs, lines, samples } = await wait({
    sample: (_now, timeoutMs) => after(timeoutMs, failedSample('hung')),
  });
  expect(samples).toEqual([0, 10_040, 30_000]);
  expect(waitedMs).toBeLessThan(35_100);
  expect(lines.filter((line) => line.startsWith('attempt'))).toHaveLength(10);
});

test('a slow first answer is waited for, even by a very short round', async () => {
  const { obstacle } = await wait({ sample: () => after(2000, sampleOf(4)) }, { attempts: 1, intervalMs: 100 });
  expect(obstacle).toBeUndefined();
});

test.each([false, true])('GPUs wait for their fabric manager (they report a fabric: %s)', async (reportsFabric) => {
  const sample = () => sampleOf(4, { reportsFabric });
  expect((await wait({ sample, lacksFabricManager: (now) => now < 6000 })).waitedMs).toBe(6000);
});

test("while systemd does not answer, the GPUs' own report decides", async () => {
  const lacksFabricManager = () => undefined;
  expect((await wait({ lacksFabricManager })).obstacle).toMatch('systemctl did not say');
  expect((await wait({ lacksFabricManager, sample: () => sampleOf(4, { reportsFabric: true }) })).waitedMs).toBe(0);
});
