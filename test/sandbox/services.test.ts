import { execFile, spawnSync } from 'node:child_process';
import { promisify } from 'node:util';
import { AutoScaling } from '@aws-sdk/client-auto-scaling';
import { CloudWatchLogs } from '@aws-sdk/client-cloudwatch-logs';
import { ECS } from '@aws-sdk/client-ecs';
import { ASSET, addInstance, startFixture, until, withAssembly } from './fixture';

describe('deployment', () => {
  test('references resolve across stacks, in the account and Region that the stacks name', async () => {
    const sandbox = await startFixture({ environment: 'aws://111111111111/eu-west-1' });
    expect(sandbox.outputs).toEqual({ Cluster: 'main', Logs: 'arn:aws:logs:eu-west-1:111111111111:log-group:logs:*' });
    expect((await sandbox.launchExternal()).userData).toBe('echo first main');
    await expect(new ECS({ ...sandbox.clientConfig(), region: 'us-east-1' }).listClusters()).rejects.toThrow(
      'eu-west-1',
    );
  });

  test('a later deploy leaves running instances on their launch settings, and deletes what has gone', async () => {
    const Extra = { Type: 'AWS::SSM::Parameter', Properties: { Name: '/extra', Value: 'x' } };
    const sandbox = await startFixture({ resources: { Extra } });
    for (const capacity of ['group', 'legacy']) await addInstance(sandbox, { capacity });
    expect(sandbox.parameters.valueOf('/extra')).toBe('x');
    await withAssembly({ userData: 'echo second' }, (app) => sandbox.deploy(app));
    await addInstance(sandbox);

    const [group, legacy] = (await new AutoScaling(sandbox.clientConfig()).describeAutoScalingGroups())
      .AutoScalingGroups;
    expect([group, ...group.Instances].map(({ LaunchTemplate }) => LaunchTemplate.Version)).toEqual(['2', '1', '2']);
    expect(legacy.Instances[0].LaunchConfigurationName).toMatch(/^App-Configuration/);
    expect(legacy.Instances[0].LaunchConfigurationName).not.toBe(legacy.LaunchConfigurationName);
    expect(sandbox.parameters.valueOf('/extra')).toBeUndefined();
    expect(sandbox.ecs.definitions.get('job').revision).toBe(1);
  });

  test('an instance keeps the image that the last deploy before its launch resolved', async () => {
    const sandbox = await startFixture();
    await sandbox.launchExternal();
    sandbox.parameters.releaseImages();
    await sandbox.launchExternal();
    await withAssembly({}, (app) => sandbox.deploy(app));
    await sandbox.launchExternal();
    const [first, second, third] = await Promise.all(
      sandbox.instances.map(async ({ metadataUrl }) => {
        const ttl = { 'x-aws-ec2-metadata-token-ttl-seconds': '60' };
        const token = await fetch(new URL('/latest/api/token', metadataUrl), { method: 'PUT', headers: ttl });
        const headers = { 'x-aws-ec2-metadata-token': await token.text() };
        return (await fetch(new URL('/latest/meta-data/ami-id', metadataUrl), { headers })).text();
      }),
    );
    expect(first).toMatch(/^ami-[0-9a-f]{17}$/);
    expect([second === first, third === first]).toEqual([true, false]);
  });

  test.each([
    [{ userData: 'x'.repeat(16_384) }, 'EC2 allows 16384'],
    [{ resources: { Bad: { Type: 'X::Y::Z', Properties: { A: { 'Fn::ImportValue': 'absent' } } } } }, 'export absent'],
  ])('refuses what AWS would, case %#', async (options, message) => {
    await expect(startFixture(options)).rejects.toThrow(message);
  });
});

test("an instance may do only what the template's role allows, and each call is recorded", async () => {
  const Condition = { StringEquals: { 'aws:ResourceTag/ours': 'true' } };
  const statements = [
    { Effect: 'Allow', Action: 'ecs:StartTask', Resource: { Ref: 'Job' } },
    { Effect: 'Allow', Action: 'ecs:StopTask', Resource: '*', Condition },
  ];
  const sandbox = await startFixture({ statements });
  const node = await addInstance(sandbox);
  const [admin, role] = [
    new ECS(sandbox.clientConfig()),
    new ECS({ ...sandbox.clientConfig(), credentials: node.credentials }),
  ];
  const request = { cluster: 'main', containerInstances: [node.containerInstanceArn], taskDefinition: 'job' };
  const tags = [{ key: 'ours', value: 'true' }];
  const stop = ({ tasks }) => role.stopTask({ cluster: 'main', task: tasks[0].taskArn });

  await expect(role.startTask({ ...request, tags })).rejects.toThrow('ecs:TagResource');
  await expect(stop(await role.startTask(request))).rejects.toMatchObject({ name: 'AccessDeniedException' });
  const tagged = await admin.startTask({ ...request, tags });
  await stop(tagged);
  await expect(stop(tagged)).rejects.toMatchObject({ name: 'AccessDeniedException' });
  expect(sandbox.calls.slice(3, 5)).toMatchObject([
    { caller: 'admin', action: 'ecs:StartTask', input: { tags }, outcome: 'ok' },
    { caller: node.id, action: 'ecs:StopTask', outcome: 'ok' },
  ]);
  await expect(new ECS(sandbox.clientConfig('Role')).listClusters()).rejects.toThrow('not authorized');
  await expect(new ECS({ endpoint: sandbox.endpoint }).listClusters()).rejects.toMatchObject({
    name: 'UnrecognizedClientException',
  });
});

test('Auto Scaling terminates an instance, but does not shrink a group below its minimum', async () => {
  const sandbox = await startFixture();
  const [first, second] = [await addInstance(sandbox), await addInstance(sandbox)];
  const client = new AutoScaling(sandbox.clientConfig());
  const terminate = ({ id }, ShouldDecrementDesiredCapacity) =>
    client.terminateInstanceInAutoScalingGroup({ InstanceId: id, ShouldDecrementDesiredCapacity });

  await terminate(first, true);
  await expect(terminate(first, true)).rejects.toThrow('not found');
  await expect(terminate(second, true)).rejects.toMatchObject({
    name: 'ValidationError',
    message: expect.stringContaining('min size'),
  });
  await terminate(second, false);
  const { AutoScalingGroups } = await client.describeAutoScalingGroups({ AutoScalingGroupNames: ['group'] });
  expect(AutoScalingGroups).toMatchObject([{ DesiredCapacity: 1, Instances: [] }]);
  await until(() => sandbox.ecs.listContainerInstances({ cluster: 'main' }).containerInstanceArns.length === 0);
});

test('log events need a stream, and an order', async () => {
  const sandbox = await startFixture();
  const logs = new CloudWatchLogs(sandbox.clientConfig());
  const stream = { logGroupName: 'logs', logStreamName: 'node' };
  const put = (...times) =>
    logs.putLogEvents({ ...stream, logEvents: times.map((n) => ({ timestamp: n, message: `at ${n}` })) });
  await expect(put(1)).rejects.toMatchObject({ name: 'ResourceNotFoundException' });
  await logs.createLogStream(stream);
  await expect(logs.createLogStream(stream)).rejects.toMatchObject({ name: 'ResourceAlreadyExistsException' });
  await expect(put(2, 1)).rejects.toThrow('chronological');
  await put(1, 2);
  expect(sandbox.logs.messages('node')).toEqual(['at 1', 'at 2']);
});

test('the metadata service answers only with a token', async () => {
  const node = await (await startFixture()).launchExternal();
  const url = (path) => `${node.metadataUrl}/latest/${path}`;
  expect((await fetch(url('meta-data/instance-id'))).status).toBe(401);
  const headers = { 'x-aws-ec2-metadata-token-ttl-seconds': '60' };
  const token = await (await fetch(url('api/token'), { method: 'PUT', headers })).text();
  const get = async (path) =>
    (await fetch(url(`meta-data/${path}`), { headers: { 'x-aws-ec2-metadata-token': token } })).text();
  expect([await get('instance-id'), await get('placement/region')]).toEqual([node.id, 'us-east-1']);
  const role = await get('iam/security-credentials/');
  expect(JSON.parse(await get(`iam/security-credentials/${role}`)).AccessKeyId).toBe(node.credentials.accessKeyId);
});

const hasAwsCli = spawnSync('sh', ['-c', 'command -v aws']).status === 0;

(hasAwsCli ? test : test.skip)('the AWS CLI, where installed, reads assets and its identity', async () => {
  const sandbox = await startFixture();
  const aws = async (line, role?) =>
    (await promisify(execFile)('aws', line.split(' '), { env: sandbox.env(role) })).stdout;
  const object = '--bucket assets-us-east-1 --key fox.txt';
  expect(await aws('s3 cp s3://assets-us-east-1/fox.txt -')).toBe(ASSET);
  const range = JSON.parse(await aws(`s3api get-object ${object} --range bytes=4-8 /dev/null`));
  expect(range).toMatchObject({ ContentLength: 5, ContentRange: 'bytes 4-8/19' });
  await expect(aws(`s3api get-object ${object} /dev/null`, 'Role')).rejects.toThrow('AccessDenied');
  expect(JSON.parse(await aws('sts get-caller-identity', 'Role')).Arn).toMatch(/:assumed-role\/App-Role/);
});
