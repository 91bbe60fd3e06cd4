import { INTERRUPTED } from '../../../../../bin/ecs-hpc/output/interruption-report';
import { awsError, id } from '../../fixtures';
import { lack, MINUTE, many, ScriptedStack } from '../../scripted-stack';

// The spinner is an ES module, which jest cannot load on Node 20.
jest.mock('ora', () => () => undefined);

const OUTDATED = { lacks: [lack('fixed', 'image')], launchVersion: '1', tasks: 1 };
const ROLL = 'retire --outdated --yes --max-concurrency';
const retired = (stack) => stack.sent('retire').flat();

describe('--max-concurrency', () => {
  test.each([
    ['1', 0, 5],
    ['1', 3 * MINUTE, 5],
    ['2', 3 * MINUTE, 4],
    ['50%', 0, 3],
  ])('%s, with reads %d ms stale, keeps %d of 6 in service', async (limit, staleMs, least) => {
    const stack = Object.assign(new ScriptedStack(many(6, OUTDATED)), { staleMs });
    expect((await stack.run(`${ROLL} ${limit}`)).exit).toBe(0);
    expect([retired(stack).length, stack.leastServing]).toEqual([6, least]);
  });

  test('counts a node that is draining already, though it was not selected', async () => {
    const stack = new ScriptedStack(many(3));
    stack.drain(stack.nodes.get(id(3)), true);
    await stack.run(`retire --replace --yes --max-concurrency 1 --instance ${id(1)},${id(2)}`);
    expect([retired(stack), stack.leastServing]).toEqual([[id(1), id(2)], 2]);
  });

  test("a second run waits for the replacement of the first run's node", async () => {
    const stack = new ScriptedStack(many(2, OUTDATED));
    stack.group.DesiredCapacity++;
    stack.replace();
    await stack.run(`${ROLL} 1`);
    expect([retired(stack).length, stack.leastServing]).toEqual([2, 2]);
  });

  test('without replacements it waits only until each is gone, the idlest first', async () => {
    const stack = new ScriptedStack([{ tasks: 3 }, { tasks: 0 }, { tasks: 1 }]);
    const { minutes } = await stack.run('retire --yes --max-concurrency 1');
    expect([stack.sent('retire'), Math.floor(minutes)]).toEqual([[[id(2)], [id(3)], [id(1)]], 20]);
  });

  test('a group at its minimum replaces its nodes unasked, and those are waited for', async () => {
    const stack = new ScriptedStack(many(3));
    stack.group.MinSize = 3;
    await stack.run('retire --yes --max-concurrency 1');
    expect([retired(stack).length, stack.leastServing]).toEqual([3, 2]);
  });

  test('gives up on a replacement that never comes, and retires no more', async () => {
    const stack = Object.assign(new ScriptedStack(many(3, OUTDATED)), { bootMs: Infinity });
    const run = await stack.run(`${ROLL} 1 --timeout 30m`);
    expect(run).toMatchObject({
      exit: 1,
      code: 'no-replacement',
      message: expect.stringMatching(/waiting 30m for 1 new instance to join, so 2 instances .*scaling-activities/),
      instances: [{ outcome: 'done', gone: true }, { code: 'not-sent' }, { code: 'not-sent' }],
    });
    expect([retired(stack), Math.floor(run.minutes)]).toEqual([[id(1)], 40]);
  });

  test('a job that runs up to its deadline does not use up the timeout', async () => {
    const stack = new ScriptedStack(many(2, { ...OUTDATED, drainMs: 110 * MINUTE }));
    expect((await stack.run(`${ROLL} 1 --timeout 10m`)).exit).toBe(0);
  });

  test('rides out an outage of AWS', async () => {
    const stack = new ScriptedStack(many(2, OUTDATED));
    const { api } = stack.cluster;
    const { DescribeAutoScalingGroups } = api;
    stack.clock.after(MINUTE, () => (api.DescribeAutoScalingGroups = () => Promise.reject(awsError('TimeoutError'))));
    stack.clock.after(30 * MINUTE, () => Object.assign(api, { DescribeAutoScalingGroups }));
    expect(await stack.run(`${ROLL} 1`)).toMatchObject({ exit: 0, minutes: expect.closeTo(30, 0) });
  });

  test('a node that may have taken the request counts as out', async () => {
    const stack = new ScriptedStack(many(2));
    const { api } = stack.cluster;
    api.ListCommandInvocations = () => ({ CommandInvocations: [{ InstanceId: id(1), Status: 'InProgress' }] });
    stack.drain = () => {};
    expect(await stack.run('retire --replace --yes --max-concurrency 1')).toMatchObject({ code: 'timed-out' });
    expect(retired(stack)).toEqual([id(1)]);
  });

  test('Ctrl-C lists what is gone, what drains and what was not touched, and nothing more is sent', async () => {
    const stack = new ScriptedStack(many(3, OUTDATED));
    let report;
    stack.clock.after(20 * MINUTE, () => (report = stack.terminal.cutShort(INTERRUPTED)));
    await stack.run(`${ROLL} 1`);
    expect(report.json).toMatchObject({
      message: expect.stringContaining('2 took the change, 0 may have, and 1 did not'),
      instances: [{ message: 'terminated' }, { message: 'draining' }, { code: 'not-sent' }],
    });
    expect(retired(stack)).toHaveLength(2);
  });
});

describe('--wait', () => {
  test('stays until they are gone', async () => {
    const run = await new ScriptedStack([{}, { drainMs: 90 * MINUTE }]).run('retire --yes --wait');
    expect(run).toMatchObject({ exit: 0, left: [], instances: [{ gone: true }, { gone: true }] });
  });

  test('fails for a node that outstays its deadline', async () => {
    const run = await new ScriptedStack([{}, { drainMs: 999 * MINUTE }]).run('retire --yes --wait');
    expect(run).toMatchObject({ exit: 1, instances: [{ gone: true }, { outcome: 'failed', code: 'timed-out' }] });
    expect(Math.floor(run.minutes)).toBe(180);
  });
});

test.each([
  ['', 'This drains 2 busy nodes at once', 'Retire 3 instances, draining 2 busy nodes at once?'],
  [' --max-concurrency 1', 'At most 1 will be out', 'Retire 3 instances, 1 at a time?'],
])('`retire%s` says how many will be out before it asks', async (flags, plan, question) => {
  const stack = new ScriptedStack([{ tasks: 2 }, { tasks: 0 }, { tasks: 1 }]);
  const confirm = jest.fn().mockResolvedValue(false);
  Object.assign(stack.terminal, { canAsk: true, confirm });
  await expect(stack.run(`retire${flags}`)).rejects.toThrow('nothing was retired');
  expect(confirm).toHaveBeenCalledWith(expect.stringContaining(plan), question);
  expect(retired(stack)).toEqual([]);
});

describe('--outdated', () => {
  const OLD_LAUNCH = { launchVersion: '1' };
  const OLD_AGENT = { revision: undefined, build: 'old' };

  test.each([
    ['that a deploy brought up to date', OLD_LAUNCH, {}, 'skipped'],
    ['that is still converging', { ...OLD_LAUNCH, lacks: [lack('blocked')] }, {}, 'skipped'],
    ['that says so, with the same launch template', { lacks: [lack('fixed')] }, {}, 'done'],
    ['with an old agent', { ...OLD_LAUNCH, ...OLD_AGENT }, {}, 'done'],
    ['with an old agent and the same launch template', OLD_AGENT, {}, 'skipped'],
    ['that does not know its launch settings', { ...OLD_LAUNCH, launchUnknown: true }, {}, 'done'],
    ['that is outdated by a spec since rolled back', { ...OUTDATED, revision: 'r3' }, {}, 'failed'],
    ['that no deploy reaches', { ...OLD_LAUNCH, revision: 'r1' }, { association: undefined }, 'done'],
    ['of an old stack', OLD_LAUNCH, { revision: undefined, association: undefined }, 'done'],
    ['whose report cannot be read', { ...OLD_LAUNCH, status: { convergence: { state: 7 } } }, {}, 'failed'],
  ])('a node %s', async (_, node, record, outcome) => {
    const stack = new ScriptedStack([node]);
    Object.assign(stack.cluster.record, record);
    expect((await stack.run('retire --outdated --yes')).instances).toMatchObject([{ outcome }]);
    expect(retired(stack)).toHaveLength(outcome === 'done' ? 1 : 0);
  });
});
