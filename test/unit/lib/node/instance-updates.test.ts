import { Template } from 'aws-cdk-lib/assertions';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as kms from 'aws-cdk-lib/aws-kms';
import * as s3 from 'aws-cdk-lib/aws-s3';
import { Duration, Lazy, NestedStack, Size, Stack } from 'aws-cdk-lib/core';
import { PoolSource } from '../../../../lib';
import { addCapacity, clusterStack, infosOf, only, resources, warningsOf, withCapacity } from '../fixtures';

const gib = Size.gibibytes;
const associationOf = (stack) => only(stack, 'AWS::SSM::Association');

/** What CloudFormation deploys before each resource that matches `later`, and deletes after it. Templates with a cycle throw. */
function deployedBefore(stack, later: RegExp): string {
  const { Resources } = Template.fromStack(stack).toJSON();
  const reached = new Set(Object.keys(Resources).filter((id) => later.test(id)));
  expect(reached.size).toBe(1);
  for (const id of reached) {
    const { Properties = {}, DependsOn = [] } = Resources[id];
    const named = [...JSON.stringify(Properties).matchAll(/"(?:Ref":|Fn::GetAtt":\[)"(\w+)"/g)].map(([, name]) => name);
    for (const each of [...DependsOn, ...named]) if (Resources[each]) reached.add(each);
  }
  return [...reached].slice(1).join(' ');
}

function addModel(capacity, version = 'v1', size = gib(8)) {
  const encryptionKey = kms.Key.fromKeyArn(capacity, 'Key', `arn:aws:kms:eu-west-1:111122223333:key/${version}`);
  const bucket = s3.Bucket.fromBucketAttributes(capacity, 'Models', { bucketName: 'models', encryptionKey });
  return capacity.addPool('llm', { size, source: PoolSource.fromBucket(bucket, `${version}/`, { version }) });
}

function addTask(scope, pool, options = {}) {
  const task = new ecs.Ec2TaskDefinition(scope, 'Task');
  const main = task.addContainer('main', { image: ecs.ContainerImage.fromRegistry('server'), memoryLimitMiB: 64 });
  pool.mountIn(main, { containerPath: '/model', ...options });
  return task;
}

describe('the association', () => {
  test('runs the apply document on the tagged instances, a part at a time, and no deploy waits for it', () => {
    const { stack, capacity } = withCapacity();
    addModel(capacity);
    const association = associationOf(stack);
    expect(association).toMatchObject({
      Name: 'GpuAgentDocumentsApply',
      Targets: only(stack, 'AWS::AutoScaling::AutoScalingGroup')
        .Tags.filter(({ Key }) => Key.startsWith('hpc.'))
        .map(({ Key, Value }) => ({ Key: `tag:${Key}`, Values: [Value] }))
        .reverse(),
      Parameters: { Within: ['900s'] },
      ScheduleExpression: 'rate(30 minutes)',
      MaxConcurrency: expect.stringMatching(/%$/),
      AssociationDispatchAssumeRole: 'GpuAgentUpdatesDispatchRole.Arn',
    });
    expect(association.WaitForSuccessTimeoutSeconds).toBeUndefined();
    expect(JSON.parse(only(stack, 'AWS::SSM::Parameter').Value).association).toBe(association.id);
  });

  test('waits longer than any fleet takes in which every node uses all its time', () => {
    const { stack } = withCapacity({ instanceUpdateTimeout: Duration.hours(2), startupTimeout: Duration.hours(12) });
    const { Parameters, MaxConcurrency, WaitForSuccessTimeoutSeconds } = associationOf(stack);
    const waves = (nodes) =>
      Math.ceil(nodes / Math.max(1, Math.floor((nodes * Number.parseInt(MaxConcurrency, 10)) / 100)));
    const mostWaves = Math.max(...Array.from({ length: 2400 }, (_, index) => waves(index + 1)));
    expect(Parameters.Within).toEqual(['7200s']);
    expect(WaitForSuccessTimeoutSeconds).toBeGreaterThan(12 * 3600 + mostWaves * 7200);
    expect(WaitForSuccessTimeoutSeconds).toBeLessThanOrEqual(172_800);
  });

  test('is gone with updateRunningInstances: false, with its role and its grants, while the document stays', () => {
    const { stack, capacity } = withCapacity({ updateRunningInstances: false, reservations: { os: { cpu: 512 } } });
    addTask(stack, addModel(capacity));
    expect(JSON.stringify(Template.fromStack(stack))).not.toMatch(/SSM::Association|DispatchRole|ssm:GetDocument/);
    expect(JSON.parse(only(stack, 'AWS::SSM::Parameter').Value).documents.apply).toBeDefined();
  });

  test.each([
    [{ instanceUpdateTimeout: Duration.hours(3) }, /instanceUpdateTimeout is 10800 seconds.*2h/],
    [{ instanceUpdateTimeout: Duration.minutes(Lazy.number({ produce: () => 1 })) }, /is a token/],
    [{ instanceUpdateTimeout: Duration.hours(1), updateRunningInstances: false }, /has no effect/],
  ])('refuses bad props: %#', (props, cause) => expect(() => withCapacity(props)).toThrow(cause));
});

describe('in one stack', () => {
  const { stack, capacity } = withCapacity({ reservations: { os: { cpu: 512 } } });
  const taskDefinition = addTask(stack, addModel(capacity), { placeWhereReady: true });
  const service = new ecs.Ec2Service(stack, 'Service', { cluster: capacity.cluster, taskDefinition });
  // Each of these could close a cycle.
  service.node.addDependency(capacity);
  taskDefinition.grantRun(capacity);
  capacity.grantOperate(taskDefinition.taskRole);

  test.each([
    [
      /DocumentsApply/,
      ['InstancePolicy', 'PoolsPolicy', 'LastingGrants', 'PlaceholdersLive', 'PlaceholdersServedLive'],
    ],
    [/UpdatesAssociation/, ['DocumentsApply', 'DispatchRole']],
    ...[/^GpuLaunchTemplate[0-9A-F]{8}$/, /PlaceholdersDaemon/, /PlaceholdersServedDaemon/, /^Task[0-9A-F]{8}$/].map(
      (later) => [later, ['UpdatesAssociation']],
    ),
  ])('%s is deployed after %j', (later: RegExp, earlier: string[]) => {
    const found = deployedBefore(stack, later);
    expect(earlier.filter((name) => !found.includes(name))).toEqual([]);
  });

  test('all that a node needs to leave is deleted after the group', () => {
    const found = deployedBefore(stack, /GroupASG/);
    const needed = [
      ...['GpuRole', 'LaunchTemplateProfile', 'InstancePolicy', 'SecurityGroup', 'AgentLogs', 'Cluster'],
      ...[
        'PrivateSubnet1DefaultRoute',
        'PrivateSubnet1RouteTableAssociation',
        'NATGateway',
        'PublicSubnet1DefaultRoute',
      ],
      ...['VPCGW', 'PlaceholdersDaemon', 'UpdatesAssociation'],
    ];
    expect(needed.filter((name) => !found.includes(name))).toEqual([]);
    expect(deployedBefore(stack, /^ServiceD/)).toMatch(/GroupASG/);
  });

  test('placeWhereReady constrains a task to the version', () => {
    const task = resources(stack, 'AWS::ECS::TaskDefinition').find(({ id }) => id === 'Task');
    expect(task.PlacementConstraints).toEqual([
      { Type: 'memberOf', Expression: 'attribute:hpc.pools =~ .*:llm@v1:.*' },
    ]);
  });
});

test.each([
  ['a DAEMON placeholder', ({ capacity }) => addModel(capacity, 'v1', gib(70))],
  ['a task that mounts a standing pool', ({ stack, capacity }) => addTask(stack, addModel(capacity))],
])('%s makes a deploy wait', (_, add) => {
  const built = withCapacity();
  add(built);
  expect(associationOf(built.stack).WaitForSuccessTimeoutSeconds).toBe(125 * 60);
});

describe('a task that mounts a pool', () => {
  test("has its stack deployed after the capacity's", () => {
    const { app, stack, capacity } = withCapacity();
    addTask(new Stack(app, 'Serving'), addModel(capacity));
    expect(
      app
        .synth()
        .getStackByName('Serving')
        .dependencies.map(({ id }) => id),
    ).toContain('Test');
    expect(associationOf(stack).WaitForSuccessTimeoutSeconds).toBeDefined();
  });

  test("warns, and makes no cycle, in a stack that the capacity's depends on", () => {
    const { app, stack, cluster } = clusterStack();
    addTask(stack, addModel(addCapacity(new Stack(app, 'Nodes'), cluster)));
    expect(warningsOf(stack)).toEqual([expect.stringContaining('deployedBeforeItsPool')]);
  });

  test('is told that nested stacks are not ordered', () => {
    const { stack, capacity } = withCapacity();
    addTask(new NestedStack(stack, 'Inner'), addModel(capacity));
    expect(infosOf(stack)).toEqual([expect.stringContaining('nestedStackNotOrdered')]);
  });
});

test.each([
  [58, []],
  [60, [expect.stringContaining('may not fit on g6e.4xlarge: with the other reservations they take 120 GiB')]],
  [70, [expect.stringContaining('two versions of pool "llm" do not fit')]],
])('synthesis says if two versions of a pool of %i GiB do not fit', (size, infos) => {
  const { stack, capacity } = withCapacity();
  addModel(capacity, 'v1', gib(size));
  expect(infosOf(stack)).toEqual(infos);
});

describe('the grants that last until cleanup', () => {
  const lastingIn = (stack) =>
    Object.entries(Template.fromStack(stack).findResources('AWS::IAM::ManagedPolicy'))
      .filter(([id]) => id.includes('LastingGrants'))
      .map(([id, { Properties }]) => ({ id, text: JSON.stringify(Properties) }));
  const withRole = (managed: number, wrap = (role) => role) =>
    withCapacity(({ stack }) => {
      const managedPolicies = Array.from({ length: managed }, (_, index) =>
        iam.ManagedPolicy.fromAwsManagedPolicyName(`P${index}`),
      );
      return { role: wrap(new iam.Role(stack, 'Mine', { assumedBy: new iam.AnyPrincipal(), managedPolicies })) };
    }).stack;

  test('are a new resource exactly when a source changes, and no other logical id moves', () => {
    const [first, same, next] = ['v1', 'v1', 'v2'].map((version) => {
      const { stack, capacity } = withCapacity();
      addModel(capacity, version);
      return { ...lastingIn(stack)[0], all: Object.keys(Template.fromStack(stack).toJSON().Resources) };
    });
    expect(same).toEqual(first);
    expect(next.all.filter((id) => !first.all.includes(id))).toEqual([next.id]);
    for (const granted of ['models/v1/*', 'key/v1', '.gz', 'GpuRole']) expect(first.text).toContain(granted);
  });

  test("give way where two of them would pass IAM's quota, and say so", () => {
    const [roomy, full] = [withRole(8), withRole(9)];
    expect([lastingIn(roomy).length, infosOf(roomy)]).toEqual([1, []]);
    expect([lastingIn(full), infosOf(full)]).toEqual([[], [expect.stringContaining('oldSourcesNotKept')]]);
    expect(JSON.stringify(Template.fromStack(full).findResources('AWS::SSM::Document'))).not.toContain('LastingGrants');
  });

  test('are not attached to an immutable role', () => {
    expect(lastingIn(withRole(0, (role) => role.withoutPolicyUpdates()))).toEqual([]);
  });

  test('keep what fits in one managed policy, and say so', () => {
    const { stack, capacity } = withCapacity();
    const bucket = s3.Bucket.fromBucketName(stack, 'Models', 'models');
    for (const name of 'abcd') {
      capacity.addPool(name, { size: gib(1), source: PoolSource.fromBucket(bucket, `${name.repeat(900)}/`) });
    }
    const { PolicyDocument } = resources(stack, 'AWS::IAM::ManagedPolicy').find(({ id }) => id.includes('Lasting'));
    expect(JSON.stringify(PolicyDocument).length).toBeLessThanOrEqual(6144);
    expect(infosOf(stack)).toEqual([expect.stringContaining('oldSourcesNotKept')]);
  });
});
