import * as ecr from 'aws-cdk-lib/aws-ecr';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as kms from 'aws-cdk-lib/aws-kms';
import * as s3 from 'aws-cdk-lib/aws-s3';
import { Lazy, Size, Stack } from 'aws-cdk-lib/core';
import { AwsSolutionsChecks } from 'cdk-nag';
import { Pool, PoolNumaPolicy, PoolSource } from '../../../../lib';
import { addAgent, clusterStack, only, ownGroup, resources, specOf, warningsOf, withCapacity } from '../fixtures';

const gib = Size.gibibytes;
const bucketIn = (scope) => s3.Bucket.fromBucketName(scope, `Data${scope.node.children.length}`, 'data');
const loader = PoolSource.fromRegistry('example/loader');
const poolStatements = (stack) =>
  resources(stack, 'AWS::IAM::Policy').find(({ id }) => id.includes('PoolsPolicy')).PolicyDocument.Statement;
const documentsOf = (stack) => Object.keys(JSON.parse(only(stack, 'AWS::SSM::Parameter').Value).documents);

describe('addPool', () => {
  test('reserves the size, resizes the daemon, and tells the node, the CLI and earlier operators', () => {
    const { stack, capacity } = withCapacity({ reservations: { os: { memory: gib(2), cpu: 512 } } });
    capacity.grantOperate(new iam.Role(stack, 'Operator', { assumedBy: new iam.AccountRootPrincipal() }));
    capacity.addPool('exchange', { size: gib(30), mode: '0770', gid: 7, numaPolicy: PoolNumaPolicy.bind([1, 0]) });
    capacity.addPool('weights', {
      size: gib(40),
      source: PoolSource.fromBucket(bucketIn(stack), 'llm/', { version: 'v3' }),
    });

    const spec = specOf(stack);
    expect(spec.reservations.map(({ name }) => name)).toEqual(['os', 'pool:exchange', 'pool:weights']);
    expect(spec.pools.standing).toEqual({
      exchange: { size: 30 * 1024, mode: 0o770, gid: 7, numa: 'bind:0,1' },
      weights: { size: 40 * 1024, source: { s3: 's3://data/llm/', version: 'v3' } },
    });
    const beyondTheSetting = 72 * 1024 - 65_535;
    const resized = expect.stringContaining(`memory-${beyondTheSetting}_cpu-512`);
    expect(resources(stack, 'AWS::ECS::Service').map((each) => JSON.stringify(each))).toEqual([resized, resized]);
    expect(documentsOf(stack)).toContain('pool-refresh');
    const operator = resources(stack, 'AWS::IAM::Policy').find(({ id }) => id.startsWith('Operator'));
    expect(JSON.stringify(operator)).toContain('document/ecs-hpc-gpu-pool-create-');
    expect(only(stack, 'AWS::AutoScaling::AutoScalingGroup').dependsOn).toEqual(
      expect.arrayContaining([expect.stringContaining('PoolsPolicy'), expect.stringContaining('Daemon')]),
    );
  });

  test('is all that makes a capacity mention pools', () => {
    const { stack } = withCapacity();
    expect([specOf(stack).pools, documentsOf(stack).join()]).toEqual([undefined, expect.not.stringContaining('pool')]);
  });

  test('grants just the prefix, the key, the repository and the KMS key, which cdk-nag accepts', () => {
    const base = clusterStack();
    const { stack, app } = base;
    const encryptionKey = kms.Key.fromKeyArn(stack, 'Key', 'arn:aws:kms:eu-west-1:111122223333:key/secret');
    const bucket = s3.Bucket.fromBucketAttributes(stack, 'Data', { bucketName: 'data', encryptionKey });
    const agent = addAgent(base, ownGroup(base), { livePools: { sources: [PoolSource.fromBucket(bucket, 'what*/')] } });
    const files = PoolSource.fromBucket(bucket, 'one.tar');
    const repository = ecr.Repository.fromRepositoryName(stack, 'Images', 'loaders');
    agent.addPool('genome', { size: gib(1), source: PoolSource.fromEcrRepository(repository, '1.2', { files }) });

    const statements = poolStatements(stack);
    const allowed = (action) =>
      statements.filter(({ Action }) => [Action].flat().includes(action)).flatMap(({ Resource }) => Resource);
    const escaped = ['what$', '{*}/*'].join('');
    expect(allowed('s3:GetObject').sort()).toEqual(['arn:aws:s3:::data/one.tar', `arn:aws:s3:::data/${escaped}`]);
    expect(statements.filter(({ Action }) => Action === 's3:ListBucket').map(({ Condition }) => Condition)).toEqual([
      { StringLike: { 's3:prefix': escaped } },
    ]);
    expect(allowed('ecr:BatchGetImage')).toEqual([expect.stringMatching(/repository\/loaders$/)]);
    expect(JSON.stringify(resources(stack, 'AWS::IAM::Policy'))).toContain('key/secret');
    expect(specOf(stack).pools.standing.genome.source).toMatchObject({
      s3: 's3://data/one.tar',
      loader: { image: expect.stringMatching(/^111122223333.dkr.ecr.eu-west-1.*\/loaders:1.2$/) },
    });
    const found = new AwsSolutionsChecks().validateScope(app).violations.flatMap((each) => each.violatingResources);
    expect(found.filter(({ constructPath }) => constructPath.startsWith('Test/Batch'))).toEqual([]);
  });

  test('counts hpc.pools among the ten attributes', () => {
    const { app, capacity } = withCapacity();
    const five = JSON.stringify({ a: '1', b: '1', c: '1', d: '1', e: '1' });
    capacity.autoScalingGroup.addUserData(`echo 'ECS_INSTANCE_ATTRIBUTES=${five}' >> /etc/ecs/ecs.config`);
    capacity.addPool('one', { size: gib(1) });
    expect(() => app.synth()).toThrow(/hpc.pools.*remove 1 of yours/);
  });

  describe('refuses', () => {
    let capacity;
    beforeAll(() => {
      ({ capacity } = withCapacity());
      for (const name of ['first', 'a'.repeat(40), 'b'.repeat(40)]) capacity.addPool(name, { size: gib(20) });
    });
    test.each([
      ['first', {}, /pool "first": .*already has/],
      ['../up', {}, /pool name "..\/up" is not allowed/],
      [Lazy.string({ produce: () => 'late' }), {}, /is a token/],
      ['c'.repeat(40), {}, /130 characters .* ECS allows 128/],
      ['large', { size: gib(70) }, /130 GiB .*pool:large 70 GiB.*g6e.4xlarge has 128 GiB/],
      ['small', { size: Size.kibibytes(10) }, /size is .* Size.mebibytes\(6\)/],
      ['mode', { mode: '4755' }, /mode "4755"/],
      ['owner', { uid: -1 }, /uid is -1/],
      ['ipc', { ipcNamespace: true }, /filled by a loader container/],
      ['ipc', { ipcNamespace: true, source: loader, hugePages: true }, /options of a tmpfs/],
    ])('%s with %j', (name, options, cause) => {
      expect(() => capacity.addPool(name, { size: gib(1), ...options })).toThrow(cause);
    });
  });

  test.each([
    [() => PoolSource.fromBucket(bucketIn(new Stack()), 's3://data/llm/'), /without the bucket/],
    [() => PoolSource.fromRegistry('--privileged'), /not an image URI/],
    [() => PoolSource.fromRegistry('a', { version: 'v:1' }), /source version "v:1"/],
    [() => PoolSource.fromRegistry('a', { files: loader }), /files is a loader/],
    [() => PoolNumaPolicy.bind([]), /1 to 64/],
    [() => withCapacity({ livePools: { allowIpcNamespaces: true } }), /needs allowLoaderImages/],
  ])('a bad option is refused: %#', (make, cause) => expect(make).toThrow(cause));
});

describe('mountIn', () => {
  function job(props = {}) {
    const stack = new Stack();
    const task = new ecs.Ec2TaskDefinition(stack, 'Job', props);
    const add = (name) =>
      task.addContainer(name, { image: ecs.ContainerImage.fromRegistry('job'), memoryLimitMiB: 64 });
    const pool = (attrs) =>
      Pool.fromPoolAttributes(stack, `Pool${stack.node.children.length}`, { poolName: 'p.1', ...attrs });
    return { stack, main: add('main'), add, pool, rendered: () => only(stack, 'AWS::ECS::TaskDefinition') };
  }

  test('binds the version and the sub-path read-only, and constrains nothing for a standing pool', () => {
    const { main, pool, rendered } = job();
    const weights = pool({ version: 'v3' });
    weights.mountIn(main, { containerPath: '/models', subPath: 'small model/' });
    weights.mountIn(main, { containerPath: '/newest', requireVersion: false });
    pool({ poolName: 'exchange', writable: true }).mountIn(main, { containerPath: '/dev/shm' });

    const { Volumes, ContainerDefinitions, PlacementConstraints } = rendered();
    const sourceOf = (name) => Volumes.find(({ Name }) => Name === name).Host.SourcePath;
    expect(ContainerDefinitions[0].MountPoints.map((it) => [sourceOf(it.SourceVolume), it.ReadOnly])).toEqual([
      ['/run/ecs-hpc/pools/p.1@v3/small model', true],
      ['/run/ecs-hpc/pools/p.1', true],
      ['/run/ecs-hpc/pools/exchange', false],
    ]);
    expect(PlacementConstraints).toBeUndefined();
  });

  test('adds one volume and one constraint for a live pool, however many containers mount it', () => {
    const { stack, main, add, rendered } = job();
    const live = Pool.fromLivePoolName(stack, 'Live', 'weights');
    for (const container of [main, add('side')]) live.mountIn(container, { containerPath: '/models' });
    const { Volumes, PlacementConstraints } = rendered();
    expect(Volumes).toHaveLength(1);
    expect(PlacementConstraints).toEqual([{ Type: 'memberOf', Expression: 'attribute:hpc.pools =~ .*:weights[:@].*' }]);
  });

  test.each([
    ...['..', 'a/../..', '/a', '', 'a//b', 'a:ro'].map((subPath) => [{ subPath }, /subPath .* is not allowed/]),
    ...['models', '/', '/a:b'].map((containerPath) => [{ containerPath }, /containerPath .* is not allowed/]),
    [{ containerPath: '/taken/' }, /already has a volume/],
    [{ readOnly: false }, /not writable/],
    [{ requireVersion: true }, /has no version/],
  ])('refuses %j', (options: object, cause: RegExp) => {
    const { main, pool } = job();
    pool({}).mountIn(main, { containerPath: '/taken' });
    expect(() => pool({}).mountIn(main, { containerPath: '/data', ...options })).toThrow(cause);
  });

  test('refuses Fargate, a second IPC namespace, and ipcMode with one; and warns of host IPC', () => {
    const { stack, main, pool } = job();
    const fargate = new ecs.FargateTaskDefinition(stack, 'Fargate').addContainer('main', {
      image: ecs.ContainerImage.fromRegistry('job'),
    });
    expect(() => pool({}).mountIn(fargate, { containerPath: '/a' })).toThrow('EC2');
    pool({ ipcNamespace: true }).mountIn(main, { containerPath: '/a' });
    expect(() => pool({ poolName: 'q', ipcNamespace: true }).mountIn(main, { containerPath: '/b' })).toThrow(
      'only one',
    );

    const host = job({ ipcMode: ecs.IpcMode.HOST });
    expect(() => host.pool({ ipcNamespace: true }).mountIn(host.main, { containerPath: '/a' })).toThrow(
      'ipcMode is host',
    );
    host.pool({}).mountIn(host.main, { containerPath: '/a' });
    expect(warningsOf(host.stack)).toEqual([expect.stringContaining('poolWithHostIpc')]);
  });
});
