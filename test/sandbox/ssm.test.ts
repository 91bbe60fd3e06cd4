import { SSM } from '@aws-sdk/client-ssm';
import { addInstance, startFixture, until, withAssembly } from './fixture';

const echo = async (script) => ({ code: 0, stdout: script, stderr: '' });

async function setUp(runCommand = echo) {
  const sandbox = await startFixture();
  const node = await addInstance(sandbox, { runCommand });
  const ssm = new SSM({ ...sandbox.clientConfig(), maxAttempts: 1 });
  const send = async (request = {}) => {
    const defaults = { DocumentName: 'greet', InstanceIds: [node.id], Parameters: { Who: ['you all'] } };
    return (await ssm.sendCommand({ ...defaults, ...request })).Command.CommandId;
  };
  const get = (CommandId) => ssm.getCommandInvocation({ CommandId, InstanceId: node.id });
  return { sandbox, node, ssm, send, get };
}

test('parameters and their defaults are substituted unquoted', async () => {
  const { send, get } = await setUp();
  expect(await get(await send())).toMatchObject({
    Status: 'Success',
    ResponseCode: 0,
    StandardOutputContent: 'hello you all false',
  });
});

test.each([
  [{ Parameters: {} }, 'InvalidParameters'],
  [{ Parameters: { Who: ['You'] } }, 'InvalidParameters'],
  [{ Parameters: { Who: ['you'], Loud: ['yes'] } }, 'InvalidParameters'],
  [{ Parameters: { Who: ['you'], Extra: ['x'] } }, 'InvalidParameters'],
  [{ DocumentName: 'absent' }, 'InvalidDocument'],
  [{ DocumentVersion: '2' }, 'InvalidDocumentVersion'],
  [{ InstanceIds: Array(51).fill('i-1') }, 'ValidationException'],
])('SendCommand refuses case %#', async (request, name) => {
  await expect((await setUp()).send(request)).rejects.toMatchObject({ name });
});

test('the agent resolves a reference, and then holds it to the pattern but not to the allowed values', async () => {
  const { sandbox, send, get } = await setUp();
  sandbox.parameters.put('/word', "it's");
  const outcome = async (Parameters) => get(await send({ Parameters }));
  expect(await outcome({ Who: ['you'], Loud: ['{{ssm:/word}}'] })).toMatchObject({
    StandardOutputContent: "hello you it's",
  });
  for (const [reference, why] of [
    ['/word', 'does not match'],
    ['/absent', 'does not exist'],
  ]) {
    expect(await outcome({ Who: [`{{ ssm:${reference} }}`] })).toMatchObject({
      Status: 'Failed',
      StandardOutputContent: '',
      StandardErrorContent: expect.stringContaining(why),
    });
  }
});

test('an instance that SSM does not know is neither listed nor reachable', async () => {
  const { node, ssm, send } = await setUp();
  const list = () => ssm.describeInstanceInformation({ Filters: [{ Key: 'InstanceIds', Values: [node.id] }] });
  expect((await list()).InstanceInformationList).toMatchObject([{ InstanceId: node.id, PingStatus: 'Online' }]);
  node.ssmOnline = false;
  expect((await list()).InstanceInformationList).toEqual([]);
  await expect(send()).rejects.toMatchObject({ name: 'InvalidInstanceId' });
});

test('tag targets reach only the tagged instances', async () => {
  const { sandbox, node, ssm, send } = await setUp();
  await addInstance(sandbox, { capacity: 'legacy' });
  const toTeam = (team) => send({ InstanceIds: undefined, Targets: [{ Key: 'tag:team', Values: [team] }] });
  const { CommandInvocations } = await ssm.listCommandInvocations({ CommandId: await toTeam('blue') });
  expect(CommandInvocations).toMatchObject([{ InstanceId: node.id }]);
  const { Commands } = await ssm.listCommands({ CommandId: await toTeam('red') });
  expect(Commands).toMatchObject([{ Status: 'Success', StatusDetails: 'NoInstancesInTag', TargetCount: 0 }]);
});

test('output is cut at 2,500 characters in a list and at 24,000 alone', async () => {
  const { ssm, send, get } = await setUp(async () => ({ code: 2, stdout: 'x'.repeat(30_000), stderr: 'why\n' }));
  const CommandId = await send();
  const invocation = await get(CommandId);
  expect([invocation.Status, invocation.ResponseCode, invocation.StandardOutputContent.length]).toEqual([
    'Failed',
    2,
    24_000,
  ]);
  const [{ CommandPlugins }] = (await ssm.listCommandInvocations({ CommandId, Details: true })).CommandInvocations;
  expect(CommandPlugins[0].Output).toHaveLength(2500);
  expect(CommandPlugins[0].Output).toMatch(/truncated--\n-+ERROR-+\nwhy/);
});

test('a node runs five commands at a time', async () => {
  const running = [];
  const { send, get } = await setUp(() => new Promise((resolve) => running.push(resolve)));
  for (let count = 0; count < 5; count++) await send();
  const sixth = await send();
  expect(await get(sixth)).toMatchObject({ Status: 'Pending', ResponseCode: -1 });
  running[0](await echo(''));
  expect((await get(sixth)).Status).toBe('InProgress');
});

test('a late command is overtaken, and a new invocation can be unknown', async () => {
  const scripts = [];
  const { sandbox, send, get } = await setUp((script) => scripts.push(script) && echo(script));
  sandbox.faults.commandDelayMs = 1000;
  await send({ Parameters: { Who: ['first'] } });
  sandbox.faults.clear();
  sandbox.faults.invocationLagMs = 60_000;
  await expect(get(await send({ Parameters: { Who: ['second'] } }))).rejects.toMatchObject({
    name: 'InvocationDoesNotExist',
  });
  await until(() => scripts.length === 2);
  expect(scripts).toEqual(['hello second false', 'hello first false']);
});

test('a deploy adds a version of a document, which only $LATEST reaches', async () => {
  const { sandbox, ssm, send, get } = await setUp();
  await withAssembly({ greeting: 'goodbye' }, (app) => sandbox.deploy(app));
  expect((await get(await send())).StandardOutputContent).toMatch(/^hello/);
  expect((await get(await send({ DocumentVersion: '$LATEST' }))).StandardOutputContent).toMatch(/^goodbye/);
  expect((await ssm.getDocument({ Name: 'greet', DocumentVersion: '2' })).Content).toContain('goodbye');
  expect((await ssm.describeDocument({ Name: 'greet' })).Document).toMatchObject({
    LatestVersion: '2',
    Parameters: [{ Name: 'Who' }, { Name: 'Loud', DefaultValue: 'false' }],
  });
  const named = async (prefix) =>
    (await ssm.listDocuments({ Filters: [{ Key: 'Name', Values: [prefix] }] })).DocumentIdentifiers;
  expect([await named('gr'), await named('x')]).toMatchObject([[{ Name: 'greet' }], []]);
});
