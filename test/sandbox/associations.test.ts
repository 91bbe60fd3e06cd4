import { SSM } from '@aws-sdk/client-ssm';
import { addInstance, association, SSM_AGENT, startFixture, until, withAssembly } from './fixture';

const SCHEDULE = { ScheduleExpression: 'rate(30 minutes)' };

async function setUp(count = 1, { statements = SSM_AGENT, properties = {} } = {}) {
  const options = (who, more) => ({ statements, resources: { Greeter: association(who, { ...properties, ...more }) } });
  const sandbox = await startFixture(options('first', {}));
  const runs = [];
  const script = { holds: false };
  const add = async (capacity = 'group') => {
    const runCommand = (text, { env }) =>
      new Promise((resolve) => {
        const end = (code = 0) => resolve({ code, stdout: `exit ${code}`, stderr: '' });
        runs.push({ node, who: text.split(' ')[1], text, env, end });
        if (!script.holds) end();
      });
    const node = await addInstance(sandbox, { capacity, runCommand });
    return node;
  };
  const nodes = [];
  while (nodes.length < count) nodes.push(await add());
  const { stateManager } = sandbox;
  await stateManager.idle();
  const deploy = (who, more = {}, { greeting = undefined, timeoutMs = undefined } = {}) =>
    withAssembly({ ...options(who, more), greeting }, (app) => sandbox.deploy(app, { timeoutMs }));
  const [greeter] = stateManager.associations;
  const statuses = () => greeter.runs.map(({ status }) => status);
  /** Without waiting for the runs to end. */
  const dispatch = () => void stateManager.idle();
  return { sandbox, stateManager, greeter, nodes, runs, script, add, deploy, statuses, dispatch };
}

afterEach(() => jest.restoreAllMocks());

test('it runs once on each tagged node that appears, and again at an update of its own', async () => {
  const { sandbox, stateManager, greeter, nodes, runs, add, deploy } = await setUp();
  await add('legacy');
  await deploy('first', {}, { greeting: 'goodbye' });
  await stateManager.idle();
  expect(runs).toHaveLength(1);
  await deploy('second', {}, { greeting: 'goodbye' });
  await stateManager.idle();
  expect(runs.map(({ node, text, env }) => [node.id, text, env.SSM_COMMAND_ID])).toEqual([
    [nodes[0].id, 'hello first false', greeter.id],
    [nodes[0].id, 'goodbye second false', greeter.id],
  ]);
  expect(sandbox.calls).toEqual([]);
});

test('a node that is booting gets its run after a while, registered or not', async () => {
  const { sandbox, stateManager, statuses } = await setUp(0);
  await sandbox.launchExternal({ runCommand: async () => ({ code: 0, stdout: '', stderr: '' }) });
  await stateManager.idle();
  expect(statuses()).toEqual(['Pending']);
  jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 30_000);
  await stateManager.idle();
  expect(statuses()).toEqual(['Success']);
});

test('a new node can go unnoticed for a while, but not by a deploy', async () => {
  const { stateManager, runs, add, deploy } = await setUp(0);
  stateManager.newNodeDelayMs = 60_000;
  await add();
  await stateManager.idle();
  await deploy('second');
  await add();
  await stateManager.idle();
  expect(runs.map(({ who }) => who)).toEqual(['second']);
  jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 60_000);
  await stateManager.idle();
  expect(runs).toHaveLength(2);
});

test('a node that was away runs only the newest version when it returns', async () => {
  const { stateManager, nodes, runs, deploy, statuses } = await setUp(2);
  nodes[0].ssmConnected = false;
  nodes[1].ssmOnline = false;
  await deploy('second');
  await deploy('third');
  await stateManager.idle();
  expect(statuses()).toEqual(['Pending']);
  for (const node of nodes) Object.assign(node, { ssmConnected: true, ssmOnline: true });
  await stateManager.idle();
  expect(runs.map(({ who }) => who)).toEqual(['first', 'first', 'third', 'third']);
});

test('it runs on its schedule, and when a test says so', async () => {
  const { stateManager, runs } = await setUp(1, { properties: SCHEDULE });
  await stateManager.runScheduled();
  const start = Date.now();
  const runsAfter = async (minutes) => {
    jest.spyOn(Date, 'now').mockReturnValue(start + minutes * 60_000);
    await stateManager.idle();
    return runs.length;
  };
  expect([await runsAfter(28), await runsAfter(30), await runsAfter(31)]).toEqual([2, 3, 3]);
});

test('MaxConcurrency and MaxErrors stop the spread, but not to a new node', async () => {
  const { stateManager, greeter, runs, script, add, deploy, statuses, dispatch } = await setUp(5);
  runs.length = 0;
  script.holds = true;
  await deploy('second', { MaxConcurrency: '40%', MaxErrors: '1' });
  dispatch();
  expect(runs).toHaveLength(2);
  await add();
  dispatch();
  expect(runs).toHaveLength(3);
  runs[0].end(1);
  await until(() => runs.length === 4);
  runs[1].end(1);
  await until(() => statuses().includes('Skipped'));
  for (const { end } of runs) end();
  await stateManager.idle();
  expect(statuses()).toEqual(['Failed', 'Failed', 'Success', 'Skipped', 'Skipped', 'Success']);
  expect(greeter.status).toBe('Failed');
});

test('a node ends one run before it starts the next', async () => {
  const { runs, script, deploy, dispatch } = await setUp();
  script.holds = true;
  for (const who of ['second', 'third', 'fourth']) {
    await deploy(who);
    dispatch();
  }
  expect(runs).toHaveLength(2);
  runs[1].end();
  await until(() => runs.length > 2);
  expect(runs.map(({ who }) => who)).toEqual(['first', 'second', 'fourth']);
});

test.each([
  ['ssm:ListInstanceAssociations', 0, 'Pending'],
  ['ssm:GetDocument', 0, 'Failed'],
  ['ssm:UpdateInstanceAssociationStatus', 1, 'Pending'],
  ['ssm:PutComplianceItems', 1, 'Success'],
])('without %s it runs %d times and is %s', async (action, count, status) => {
  const { greeter, runs } = await setUp(1, { statements: SSM_AGENT.filter(({ Action }) => Action !== action) });
  expect([runs.length, greeter.status, [...greeter.runs[0].denied]]).toEqual([count, status, [action]]);
});

test.each([
  ['*', 'Success'],
  ['arn:aws:ssm:*:*:document/greet', 'Failed'],
  ['arn:aws:ec2:*', 'Failed'],
])('with a dispatch role that may send to %s it is %s', async (Resource, status) => {
  const { greeter } = await setUp(1, {
    statements: [...SSM_AGENT, { Effect: 'Allow', Action: 'ssm:SendCommand', Resource }],
    properties: { AssociationDispatchAssumeRole: { 'Fn::GetAtt': ['Role1234ABCD', 'Arn'] } },
  });
  expect(greeter.status).toBe(status);
});

test('a policy can ask for its tags', async () => {
  const Condition = { StringEquals: { 'aws:ResourceTag/ours': 'true' } };
  const statements = [{ Effect: 'Allow', Action: 'ssm:DescribeAssociation', Resource: '*', Condition }];
  const { sandbox, greeter, deploy } = await setUp(0, { statements });
  const read = () => new SSM(sandbox.clientConfig('Role')).describeAssociation({ AssociationId: greeter.id });
  await expect(read()).rejects.toThrow('not authorized');
  await deploy('first', { Tags: [{ Key: 'ours', Value: 'true' }] });
  expect((await read()).AssociationDescription.Overview.Status).toBe('Success');
});

test.each([
  [{ ScheduleExpression: 'rate(29 minutes)' }, '30 minutes or longer'],
  [{ Targets: Array(6).fill({ Key: 'tag:team', Values: ['blue'] }) }, '1 to 5 targets'],
  [{ Parameters: { Who: ['You'] } }, 'does not match'],
  [{ Name: 'absent' }, 'does not exist'],
  [{ WaitForSuccessTimeoutSeconds: 14 }, '15 to 172800'],
])('a deploy refuses case %#', async (properties, message) => {
  await expect(setUp(0, { properties })).rejects.toThrow(message);
});

describe('with WaitForSuccessTimeoutSeconds', () => {
  const properties = { WaitForSuccessTimeoutSeconds: 15 };

  test('a failure on one node rolls the stack back, which runs the former document again', async () => {
    const { runs, script, deploy } = await setUp(1, { properties });
    script.holds = true;
    const deployed = deploy('second', {}, { greeting: 'goodbye' });
    await until(() => runs.length === 2);
    script.holds = false;
    runs[1].end(3);
    await expect(deployed).rejects.toThrow(/UPDATE_ROLLBACK_COMPLETE.*failed on i-\w+: exit 3/);
    expect(runs.map(({ text }) => text)).toEqual(['hello first false', 'goodbye second false', 'hello first false']);
  });

  test('a node that is not reached in time fails the deploy, and one that is terminated is not awaited', async () => {
    const { sandbox, nodes, deploy } = await setUp(2, { properties });
    nodes[1].ssmConnected = false;
    const deployed = deploy('second', {}, { timeoutMs: 100 });
    await until(() => sandbox.deployer.events.some(({ status }) => status === 'UPDATE_FAILED'));
    await nodes[1].terminate();
    await expect(deployed).rejects.toThrow(/UPDATE_ROLLBACK_COMPLETE.*did not stabilize.*pending on i-/);
  });
});

test('the API describes it and its executions, and starts it', async () => {
  const { sandbox, stateManager, greeter, nodes, deploy } = await setUp();
  const [ssm, AssociationId] = [new SSM(sandbox.clientConfig()), greeter.id];
  await ssm.startAssociationsOnce({ AssociationIds: [AssociationId] });
  await stateManager.idle();
  sandbox.faults.associationDelayMs = Infinity;
  await deploy('second');
  expect((await ssm.describeAssociation({ AssociationId })).AssociationDescription).toMatchObject({
    Name: 'greet',
    AssociationVersion: '2',
    Overview: { Status: 'Pending', AssociationStatusAggregatedCount: { Pending: 1 } },
  });
  const { AssociationExecutions } = await ssm.describeAssociationExecutions({ AssociationId });
  expect(AssociationExecutions.map((it) => it.AssociationVersion)).toEqual(['2', '1', '1', '1']);
  const { ExecutionId } = AssociationExecutions[1];
  expect(await ssm.describeAssociationExecutionTargets({ AssociationId, ExecutionId })).toMatchObject({
    AssociationExecutionTargets: [{ ResourceId: nodes[0].id, Status: 'Success' }],
  });
  expect((await ssm.listAssociations()).Associations).toMatchObject([{ AssociationId }]);
  await withAssembly({}, (app) => sandbox.deploy(app));
  await expect(ssm.describeAssociation({ AssociationId })).rejects.toMatchObject({ name: 'AssociationDoesNotExist' });
});
