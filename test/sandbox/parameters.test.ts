import { paginateGetParametersByPath, SSM } from '@aws-sdk/client-ssm';
import { Account } from './account';
import { Faults } from './faults';
import { startFixture } from './fixture';
import { Parameters } from './ssm/parameters';

function store() {
  const clock = { now: 0 };
  const api = new Parameters(new Account(), () => clock.now).api();
  const call = (name: string, input: object) => api[name].run(input, undefined);
  const put = (input = {}) => call('PutParameter', { Name: '/a/b', Value: 'x', Type: 'String', ...input });
  return { clock, call, put };
}

const failure = (name: string) => expect.objectContaining({ name });

test('a write replaces a value only with Overwrite, and the last 100 versions are kept', () => {
  const { call, put } = store();
  put();
  expect(put).toThrow(failure('ParameterAlreadyExists'));
  for (let count = 2; count <= 101; count++) put({ Value: `v${count}`, Overwrite: true, Type: undefined });
  expect(call('GetParameters', { Names: ['/a/b', '/a/b:2', '/a/b:1', '/c'] })).toMatchObject({
    Parameters: [{ Value: 'v101', Version: 101, Type: 'String' }, { Value: 'v2' }],
    InvalidParameters: ['/a/b:1', '/c'],
  });
  expect(() => call('GetParameter', { Name: '/a/b:1' })).toThrow(failure('ParameterVersionNotFound'));
});

test.each([
  { Name: 'a/b' },
  { Name: '/a//b' },
  { Name: '/a b' },
  { Name: '/a:b' },
  { Name: '/AWS-things/b' },
  { Name: 'ssm1' },
  { Name: 'x'.repeat(967) },
  { Name: '/a'.repeat(16) },
  { Value: '' },
  { Value: 'é'.repeat(2049) },
  { Value: 'a {{b}}' },
  { Type: undefined },
  { Overwrite: true, Tags: [{ Key: 'a', Value: 'b' }] },
])('PutParameter refuses case %#', (input) => {
  expect(() => store().put(input)).toThrow(expect.objectContaining({ status: 400 }));
});

test('the limits themselves are allowed', () => {
  for (const input of [{ Name: 'x'.repeat(966) }, { Name: '/a'.repeat(15) }, { Value: 'é'.repeat(2048) }]) {
    expect(store().put(input)).toEqual({ Version: 1, Tier: 'Standard' });
  }
});

test('a deleted name can be used again after 30 seconds, from version 1', () => {
  const { clock, call, put } = store();
  put();
  expect(call('DeleteParameters', { Names: ['/a/b', '/c'] })).toEqual({
    DeletedParameters: ['/a/b'],
    InvalidParameters: ['/c'],
  });
  expect(() => call('DeleteParameter', { Name: '/a/b' })).toThrow(failure('ParameterNotFound'));
  clock.now = 29_999;
  expect(put).toThrow(failure('TooManyUpdates'));
  clock.now = 30_000;
  expect(put()).toMatchObject({ Version: 1 });
});

test('the account may write three parameters a second', () => {
  let now = 0;
  const faults = Object.assign(new Faults(undefined, () => now), { tokenBuckets: true });
  const write = (caller: string) => faults.draw(caller, 'ssm:PutParameter');
  expect(['a', 'b', 'c', 'd'].map(write)).toEqual([undefined, undefined, undefined, 'throttle']);
  now = 400;
  expect(['a', 'b'].map(write)).toEqual([undefined, 'throttle']);
});

test('parameters are found by name and by path, a page at a time', async () => {
  const sandbox = await startFixture();
  const client = new SSM(sandbox.clientConfig());
  expect((await client.getParameter({ Name: '/app/job' })).Parameter.Value).toMatch(/:task-definition\/job:1$/);
  await expect(client.getParameter({ Name: '/app' })).rejects.toMatchObject({ name: 'ParameterNotFound' });
  for (let count = 0; count < 11; count++) sandbox.parameters.put(`/app/more/${count}`, 'x');
  const pages = async (Path, Recursive = false) => {
    const sizes = [];
    for await (const page of paginateGetParametersByPath({ client }, { Path, Recursive })) {
      sizes.push(page.Parameters.length);
    }
    return sizes;
  };
  expect([await pages('/app'), await pages('/ap'), await pages('/', true)]).toEqual([[1], [0], [10, 2]]);
  sandbox.parameters.pageLimit = 7;
  expect(await pages('/app/more')).toEqual([7, 4]);
});

test('a role writes only where its policy allows', async () => {
  const Resource = 'arn:aws:ssm:*:*:parameter/ours/*';
  const sandbox = await startFixture({ statements: [{ Effect: 'Allow', Action: 'ssm:*Parameter*', Resource }] });
  const ssm = new SSM(sandbox.clientConfig('Role'));
  const put = (Name, more = {}) => ssm.putParameter({ Name, Value: 'x', Type: 'String', ...more });
  await put('/ours/a');
  await expect(put('/theirs/a')).rejects.toThrow('ssm:PutParameter');
  await expect(put('/ours/b', { Tags: [{ Key: 'a', Value: 'b' }] })).rejects.toThrow('ssm:AddTagsToResource');
  await expect(ssm.deleteParameters({ Names: ['/ours/a', '/app/job'] })).rejects.toThrow('parameter/app/job');
  await expect(ssm.getParametersByPath({ Path: '/ours' })).rejects.toThrow('ssm:GetParametersByPath');
  expect(sandbox.parameters.names()).toEqual(['/app/job', '/ours/a']);
});
