import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { boot, bootBackground } from '../../../../../agent/core/boot/boot';
import { backgroundRecord, stepsRecord } from '../../../../../agent/core/boot/records';
import { awaitRelease, isHeld, startOnStandby } from '../../../../../agent/core/boot/standby';
import { TimelinePart } from '../../../../../agent/core/boot/timeline-part';
import { fitReply, MAX_REPLY_BYTES } from '../../../../../agent/core/control/reply-budget';
import { Host } from '../../../../../agent/platform/host';
import { NODE_PATHS } from '../../../../../lib/model/layout';
import { statusReply } from '../../../bin/fixtures';
import { specWith } from '../../spec';

jest.mock('../../../../../agent/platform/boot-log');
jest.mock('../../../../../agent/platform/host-facts', () => ({
  readBootId: () => 'boot',
  readHostSize: () => ({ memory: 65_536, cpu: 8192 }),
}));
jest.mock('../../../../../agent/core/node/containers');

let host: Host;
const put = (file, text = '') => {
  fs.mkdirSync(path.dirname(host.path(file)), { recursive: true });
  fs.writeFileSync(host.path(file), text);
};
beforeEach(() => {
  // With no commands on the PATH, none of this machine's can run.
  host = new Host(fs.mkdtempSync(path.join(os.tmpdir(), 'boot-')), { PATH: '/nonexistent' });
  put(NODE_PATHS.spec, JSON.stringify(specWith({})));
});
afterEach(() => {
  jest.restoreAllMocks();
  fs.rmSync(host.path('/'), { recursive: true });
});

const modules = (steps) => Object.entries(steps).map(([name, boot]) => ({ name, boot }));
const outcomes = (steps) => Object.fromEntries(steps.map(({ name, outcome, detail }) => [name, detail ?? outcome]));

/** Steps that each end only once all have begun. */
function meeting(size: number) {
  const arrived = [];
  return () => new Promise<void>((resolve) => arrived.push(resolve) === size && arrived.map((go) => go()));
}

test('loads and waits run together, loads after the devices, and each is timed', async () => {
  const meet = meeting(3);
  let isSetUp = false;
  const devices = async () => {
    await new Promise(setImmediate);
    isSetUp = true;
  };
  const data = ({ timed }) => {
    expect(isSetUp).toBe(true);
    return timed('a part', meet);
  };
  await boot(host, modules({ a: { data }, b: { devices, data: meet }, c: { readiness: meet } }));
  expect(outcomes(stepsRecord(host).read().steps)).toMatchObject({
    'loading a': 'done',
    'a part': 'done',
    'loading b': 'done',
    'waiting for c': 'done',
  });
});

test.each([
  ['data', 'readiness'],
  ['readiness', 'data'],
])('a failure in %s ends %s, and is the cause', async (failing, other) => {
  const meet = meeting(2);
  const fail = () => meet().then(() => Promise.reject(new Error('the cause')));
  const endless = async ({ signal }) => {
    const aborted = new Promise((resolve) => signal.addEventListener('abort', resolve));
    await Promise.all([meet(), aborted]);
    throw new Error('an echo');
  };
  const steps = modules({ a: { [other]: endless }, b: { [failing]: fail } });
  await expect(boot(host, steps, { startsDaemon: true })).rejects.toThrow('the cause');
  expect([isHeld(host, 'preparing'), isHeld(host, 'awaiting')]).toEqual([true, true]);
});

test.each([
  [0, 0],
  [60_000, 1],
])('with loads that go on %i ms after the wait, it is checked again %i times', async (ms, times) => {
  const now = jest.spyOn(performance, 'now').mockReturnValue(0);
  const data = async () => {
    await new Promise(setImmediate);
    now.mockReturnValue(ms);
  };
  const recheck = jest.fn();
  await boot(host, modules({ a: { data }, b: { readiness() {}, recheck } }));
  expect(recheck).toHaveBeenCalledTimes(times);
});

test('giving up frees no daemon that waits, and holds none that starts later', async () => {
  await startOnStandby(host);
  const released = jest.fn();
  const waiting = awaitRelease(host, 'preparing').then(released);
  put(NODE_PATHS.bootFailed);
  await awaitRelease(host, 'preparing');
  await new Promise((resolve) => setTimeout(resolve, 20));
  expect(released).not.toHaveBeenCalled();
  await boot(host, []);
  await waiting;
});

describe('background steps', () => {
  async function watch() {
    const warn = jest.fn();
    const part = new TimelinePart(host, { warn }, () => true);
    await part.reconcile();
    await part.reconcile();
    return { warn, shown: outcomes(part.status.boot.steps.filter(({ background }) => background)) };
  }

  test('that cannot be listed fail no boot', async () => {
    const background = () => {
      throw new Error('no list');
    };
    await expect(boot(host, modules({ a: { background } }))).resolves.toBeUndefined();
  });

  test('run together, and each shows its outcome', async () => {
    const meet = meeting(2);
    const background = () => [
      { name: 'good', run: meet },
      { name: 'bad', run: () => meet().then(() => Promise.reject(new Error('denied'))) },
    ];
    await boot(host, []);
    await bootBackground(host, modules({ a: { background } }));
    const { warn, shown } = await watch();
    expect(shown).toEqual({ good: 'done', bad: 'denied' });
    expect(warn.mock.calls).toEqual([[expect.stringContaining('bad: denied')]]);
  });

  test('whose process has died do not run for ever', async () => {
    await boot(host, []);
    const steps = [{ name: 'pull', startMs: 0, outcome: 'running' as const }];
    backgroundRecord(host).write({ pid: process.pid, steps });
    expect((await watch()).shown).toEqual({ pull: 'running' });
    backgroundRecord(host).write({ pid: spawnSync('true').pid, steps });
    expect((await watch()).shown).toEqual({ pull: 'its process has ended' });
  });
});

test('a long timeline gives way before all else in a reply, its shortest steps first', () => {
  const steps = Array.from({ length: 300 }, (_, endMs) => ({
    name: 'x'.repeat(100),
    startMs: 0,
    endMs,
    outcome: 'done',
  }));
  const problems = [{ code: 'long', message: 'y'.repeat(5000) }];
  const reply = fitReply(statusReply({ boot: { steps, joinedMs: 1 }, problems } as never), []);
  const { boot, omitted } = reply.status;
  expect(JSON.stringify(reply).length).toBeLessThanOrEqual(MAX_REPLY_BYTES);
  expect(reply.status.problems).toEqual(problems);
  expect(omitted).toEqual([{ part: 'boot.steps', count: 300 - boot.steps.length }]);
  expect(boot.steps).toEqual(steps.slice(omitted[0].count));
});
