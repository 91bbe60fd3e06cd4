import { AutoScalingClient } from '@aws-sdk/client-auto-scaling';
import { ECSClient } from '@aws-sdk/client-ecs';
import { SSMClient } from '@aws-sdk/client-ssm';
import { asFailure } from '../../../../bin/ecs-hpc/output/failure';
import { runProgram } from '../../../../bin/ecs-hpc/program';
import { awsError, id, reservation, statusReply } from '../fixtures';
import { OLD_STATUS, scriptedCluster } from '../scripted-cluster';
import { Clock } from './simulation/clock';
import { QuietTerminal } from './simulation/simulated-fleet';

// The spinner is an ES module, which jest cannot load on Node 20.
jest.mock('ora', () => () => undefined);

const RESERVE = 'reserve cache --memory 25GiB';
const HELD = { outcome: 'done', message: 'held', reservation: reservation({ issuedAt: undefined }) };
const WAITING = { outcome: 'waiting', message: 'no room' };

async function run(line: string, { api }, clock = new Clock(), terminal = new QuietTerminal()) {
  for (const { prototype } of [ECSClient, SSMClient, AutoScalingClient]) {
    prototype.send = async ({ constructor: { name }, input }) => api[name.replace(/Command$/, '')](input);
  }
  const tell = jest.spyOn(terminal, 'tell');
  const args = `${line} --cluster c --capacity gpu --region us-east-1`.split(' ');
  const { exitCode, json } = await clock.run(() => runProgram(args, terminal));
  return { exit: exitCode, ...json, told: tell.mock.calls.join('') };
}

describe('exit 0 means that it is as asked', () => {
  test.each([
    [
      `${RESERVE} --for 1h --wait`,
      { message: '"cache" holds nothing: its lease, which counts from the issue time, is over' },
    ],
    [`${RESERVE} --for 1h`, { message: '"cache" holds nothing', reservation: reservation({ state: 'releasing' }) }],
    [`partition assign p --for 1h --instance ${id(1)}`, { message: 'the loan to partition "p" is over' }],
  ])("`%s` does not take an older agent's `done` for success", async (line, reply) => {
    const cluster = scriptedCluster(1, () => ({ outcome: 'done', ...reply }));
    expect(await run(line, cluster)).toMatchObject({
      exit: 1,
      instances: [{ outcome: 'failed', code: 'reservation-ended' }],
    });
  });

  test.each([
    [RESERVE, 'reservation'],
    [`partition assign p --instance ${id(1)}`, 'partition'],
  ])("`%s` takes a later agent's `done`, though its %s cannot be read", async (line, part) => {
    const cluster = scriptedCluster(1, () => ({ outcome: 'done', message: 'held', [part]: { name: 7 } }));
    expect(await run(line, cluster)).toMatchObject({ exit: 0, instances: [{ unreadable: [{ part }] }] });
  });

  test('--wait does not take a reservation that a status left out for gone', async () => {
    const status = statusReply({ reservations: [], omitted: [{ part: 'reservations', count: 1 }] });
    const cluster = scriptedCluster(1, (verb) => (verb === 'reserve' ? WAITING : status));
    expect((await run(`${RESERVE} --wait`, cluster)).instances).toMatchObject([{ code: 'no-status' }]);
  });

  test('a dry run holds nothing, and succeeds', async () => {
    const cluster = scriptedCluster(1, () => ({ outcome: 'done', message: 'would reserve', dryRun: true }));
    expect((await run(`${RESERVE} --dry-run`, cluster)).exit).toBe(0);
  });

  /** The first node leaves the cluster as it answers. */
  function losingFirst(size: number, lastWords?: object) {
    const cluster = scriptedCluster(size, (_, instanceId) => {
      if (instanceId !== id(1)) return HELD;
      cluster.ids = cluster.ids.slice(1);
      return lastWords;
    });
    return cluster;
  }

  test.each([
    [`${RESERVE} --wait`, 1, WAITING, 1],
    [`${RESERVE} --wait`, 2, WAITING, 0],
    [RESERVE, 1, undefined, 1],
    ['release cache', 1, undefined, 0],
  ])('`%s` on %d, of which one leaves after %j, exits with %d', async (line, size, lastWords, exit) => {
    const result = await run(line, losingFirst(size, lastWords));
    expect([result.exit, result.instances[0].code]).toEqual([exit, 'left-cluster']);
  });

  test('instances that --max-errors spared are not forgotten when the error is excused', async () => {
    expect(await run('release cache --max-errors 0 --max-concurrency 1', losingFirst(2))).toMatchObject({
      exit: 1,
      instances: [{ code: 'left-cluster' }, { code: 'not-sent' }],
    });
  });

  test("a partition's count is in doubt while a member is silent", async () => {
    const partition = { name: 'p', kind: 'lent', state: 'active', foreignTaskCount: 0, foreignTasks: [] };
    const cluster = scriptedCluster(2, (_, instanceId) =>
      instanceId === id(1) ? { ...statusReply({ partition }), partition } : undefined,
    );
    cluster.attributes['hpc.partition'] = 'p';
    expect(await run('partition assign p --count 1', cluster)).toMatchObject({
      exit: 1,
      instances: [{ outcome: 'done' }, { outcome: 'failed', message: expect.stringContaining('was not counted') }],
    });
  });
});

test.each([86_400_000, -86_400_000])('a wait outlasts a reboot while the clock steps by %d ms', async (stepMs) => {
  const clock = new Clock();
  const startedAt = clock.now;
  clock.after(10_000, () => (clock.wallStepMs = stepMs));
  const cluster = scriptedCluster(1, (verb) => {
    if (verb === 'reserve') return WAITING;
    return clock.now - startedAt > 60_000 ? statusReply({ reservations: [HELD.reservation] }) : undefined;
  });
  expect((await run(`${RESERVE} --wait`, cluster, clock)).exit).toBe(0);
  expect(clock.now - startedAt).toBeLessThan(5 * 60_000);
});

describe('a mismatch of versions names what to upgrade', () => {
  const refusing = (message) =>
    scriptedCluster(1, (verb) => (verb === 'status' ? OLD_STATUS : { outcome: 'refused', message }));

  test.each([
    [RESERVE, "unknown option '--owner=me'", `run \`ecs-hpc upgrade --instance ${id(1)}\`$`],
    ['pool delete p', "unknown command 'delete'", 'ecs-hpc upgrade'],
    ['pool delete p', 'the request has a bad "verb"', 'ecs-hpc upgrade'],
    ['upgrade', "unknown option '--signature=a'", 'ecs-hpc retire .* --replace'],
    [RESERVE, "required option '--owner <name>' not specified", 'in the stack and deploy'],
    [RESERVE, 'the node is retiring', '^the node is retiring$'],
  ])('`%s`, refused with "%s"', async (line, message, advice) => {
    const { exit, instances } = await run(line, refusing(message));
    expect([exit, instances[0].message]).toEqual([1, expect.stringMatching(advice)]);
  });

  test('a document that lacks a parameter', async () => {
    const cluster = scriptedCluster(1, () => HELD);
    cluster.api.SendCommand = () => {
      throw awsError('InvalidParameters');
    };
    expect((await run(RESERVE, cluster)).instances).toMatchObject([
      { code: 'outdated-stack', message: expect.stringContaining('deploy it') },
    ]);
  });

  test.each([
    [/^pool-delete$/, 'the stack is older'],
    [/^pool-/, 'set livePools'],
  ])('a stack without the documents %s', async (absent, advice) => {
    const cluster = scriptedCluster(1, () => HELD);
    const documents = Object.entries(cluster.record.documents);
    Object.assign(cluster.record, { documents: Object.fromEntries(documents.filter(([verb]) => !absent.test(verb))) });
    expect((await run('pool delete p', cluster)).instances[0].message).toContain(advice);
  });

  test('a status that Run Command cut asks for an upgrade, which then reaches the node', async () => {
    const cluster = scriptedCluster(1, (verb) => (verb === 'status' ? {} : { outcome: 'done', message: 'upgraded' }));
    const GetCommandInvocation = () => ({ Status: 'Success', StandardOutputContent: '{"a":"'.padEnd(24_000, 'a') });
    Object.assign(cluster.api, { GetCommandInvocation });
    expect((await run('status', cluster)).instances[0].message).toContain('ecs-hpc upgrade');
    expect(await run('upgrade', cluster)).toMatchObject({ exit: 0, instances: [{ message: 'upgraded' }] });
  });
});

describe('retire', () => {
  const emptyBut = (LifecycleState) => {
    const cluster = scriptedCluster(0, () => undefined);
    const Instances = [{ InstanceId: id(1), LifecycleState }];
    cluster.api.DescribeAutoScalingGroups = () => ({ AutoScalingGroups: [{ Instances }] });
    return cluster;
  };

  test.each(['--yes', '--dry-run', '--yes --outdated'])('%s succeeds on an empty capacity', async (flags) => {
    expect(await run(`retire ${flags}`, emptyBut('Terminating'))).toMatchObject({
      exit: 0,
      outcome: 'done',
      message: expect.stringContaining('nothing to retire'),
      instances: [],
    });
  });

  test('does not call a capacity empty while an instance is on its way', async () => {
    await expect(run('retire --yes', emptyBut('InService'))).rejects.toThrow(`its Auto Scaling group has ${id(1)}`);
  });

  test('keeps a replacement, also with an agent that would drop it, and says so', async () => {
    const retirement = (replace) => ({
      reason: 'a fault',
      deadline: '2027-01-01T00:00:00Z',
      replace,
      phase: 'draining',
    });
    const cluster = scriptedCluster(2, (verb, instanceId, { Replace }) =>
      verb === 'status'
        ? statusReply({ retirement: retirement(instanceId === id(1)) })
        : { outcome: 'done', message: 'draining', retirement: retirement(Boolean(Replace)) },
    );
    cluster.attributes['hpc.state'] = 'retiring';
    const { told, instances } = await run('retire --deadline 10m --yes', cluster);
    expect(told).toContain(`Already to be replaced, which stays so: ${id(1)}. The group shrinks by the other 1,`);
    expect(instances).toMatchObject([
      { retirement: { replace: true }, message: expect.stringContaining('already to be replaced') },
      { retirement: { replace: false }, message: 'draining' },
    ]);
  });
});

test('a change that fails half way lists what it has changed', async () => {
  const terminal = new QuietTerminal();
  const cluster = scriptedCluster(1, () => HELD);
  jest.spyOn(terminal, 'progress').mockImplementation((text) => {
    if (text.startsWith('Comparing')) throw new Error('a bug');
  });
  const failure = await run(RESERVE, cluster, new Clock(), terminal).catch(asFailure);
  expect(terminal.cutShort(failure).json).toMatchObject({
    code: 'unexpected',
    message: expect.stringMatching(/^a bug; of 1 instance, 1 took the change/),
    name: 'cache',
    instances: [{ outcome: 'done' }],
  });
});
