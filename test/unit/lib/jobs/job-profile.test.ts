import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as ecr from 'aws-cdk-lib/aws-ecr';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import * as events from 'aws-cdk-lib/aws-events';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as s3 from 'aws-cdk-lib/aws-s3';
import * as sqs from 'aws-cdk-lib/aws-sqs';
import * as ssm from 'aws-cdk-lib/aws-ssm';
import * as sfn from 'aws-cdk-lib/aws-stepfunctions';
import * as tasks from 'aws-cdk-lib/aws-stepfunctions-tasks';
import { Lazy, Size, Stack } from 'aws-cdk-lib/core';
import { AwsSolutionsChecks } from 'cdk-nag';
import { CpuDevice, JobTarget, LockedMemory, Pool, PoolSource } from '../../../../lib';
import { clusterStack, only, resources, warningsOf, withCapacity } from '../fixtures';
import { addJob, capacityOf, constraintsOf, gib, recordOf, taskOf } from './fixtures';

test('a GPU job gets its sizes, its pool, its cores, a /dev/shm and logs', () => {
  const base = clusterStack();
  const capacity = capacityOf(base, 'Gpu', 'g6e.48xlarge');
  const source = PoolSource.fromBucket(s3.Bucket.fromBucketName(base.stack, 'Models', 'models'), 'llm/v3/');
  addJob(base.stack, [capacity], {
    cpu: 8192,
    memory: gib(16),
    gpuCount: 1,
    pools: [{ pool: capacity.addPool('weights', { size: gib(32), source }), containerPath: '/models' }],
    cpuClass: capacity.addCpuClass('near-gpu', { near: [CpuDevice.gpu()] }),
  });
  const task = taskOf(base.stack);
  expect(task.ContainerDefinitions).toMatchObject([
    {
      Name: 'job',
      Cpu: 8192,
      Memory: 16_384,
      ResourceRequirements: [{ Type: 'GPU', Value: '1' }],
      LinuxParameters: { SharedMemorySize: 8192 },
      MountPoints: [{ ContainerPath: '/models', ReadOnly: true }],
      LogConfiguration: { LogDriver: 'awslogs' },
    },
  ]);
  expect(Object.values(task.ContainerDefinitions[0].DockerLabels)).toEqual(['near-gpu']);
  expect([task.Memory, task.Cpu, task.PlacementConstraints]).toEqual([undefined, undefined, undefined]);
  expect(warningsOf(base.stack)).toEqual([]);
});

test('the floor is reserved and the ceiling limits; a pool at /dev/shm takes the place of the default', () => {
  const { stack, capacity } = withCapacity();
  addJob(stack, [capacity], { memoryLimit: gib(8), lockedMemory: LockedMemory.upTo(Size.mebibytes(64)) });
  const pools = [{ pool: capacity.addPool('scratch', { size: gib(1) }), containerPath: '/dev/shm' }];
  addJob(stack, [capacity], { gpuCount: 1, pools }, 'Train');
  expect(taskOf(stack).ContainerDefinitions[0]).toMatchObject({
    MemoryReservation: 2048,
    Memory: 8192,
    Ulimits: [{ Name: 'memlock', SoftLimit: 2 ** 26, HardLimit: 2 ** 26 }],
  });
  for (const job of ['score', 'train']) {
    expect(taskOf(stack, job).ContainerDefinitions[0].LinuxParameters.SharedMemorySize).toBeUndefined();
  }
});

describe('mistakes', () => {
  const { stack, capacity, vpc } = withCapacity();
  const other = capacityOf({ stack, cluster: new ecs.Cluster(stack, 'Other', { vpc }) }, 'Far', 'm7i.large');
  let serial = 0;
  test.each([
    [{ capacities: [] }, 'capacities is empty'],
    [{ capacities: [capacity, other] }, '"gpu" and "far" are in different clusters'],
    [{ cpu: 2 }, 'cpu is 2; give a whole number of ECS CPU units, 128 or more (for 2 vCPU write 2048)'],
    [{ cpu: Lazy.number({ produce: () => 1024 }) }, 'cpu is a token'],
    [{ memory: Size.mebibytes(5) }, 'memory (in MiB) is 5'],
    [{ memory: 2048 }, 'memory is 2048, not a Size'],
    [{ memoryLimit: gib(1) }, 'memoryLimit is 1 GiB, less than memory; give 2 GiB or more'],
    [{ gpuCount: 0.5 }, 'gpuCount is 0.5'],
    [{ sharedMemorySize: gib(3) }, 'sharedMemorySize is 3 GiB, but it counts towards'],
    [{ jobName: 'a b' }, 'jobName "a b" is not allowed'],
    [{ partition: 'shared' }, 'is the name for instances in no partition'],
    [{ vpcSubnets: {} }, 'vpcSubnets has no effect when networkMode is bridge'],
    [{ environment: { A: '1' }, secrets: { A: {} } }, 'A is in both environment and secrets'],
  ])('%#', (props, message) => {
    expect(() => addJob(stack, [capacity], props, `Job${serial++}`)).toThrow(message);
  });

  test('a name used twice, and a lock that ECS cannot express', () => {
    addJob(stack, [capacity]);
    expect(() => addJob(stack, [capacity], { jobName: 'score' }, 'Twin')).toThrow('already used in this cluster');
    expect(() => LockedMemory.upTo(gib(2))).toThrow('use LockedMemory.unlimited()');
  });
});

describe('starting it from elsewhere, across three stacks', () => {
  const { app, cluster } = clusterStack();
  const nodes = { stack: new Stack(app, 'Nodes'), cluster };
  const small = capacityOf(nodes, 'Small', 'c7i.xlarge');
  const large = capacityOf(nodes, 'Large', 'r7i.4xlarge', { lendToPartitions: true, livePools: {} });
  const stack = new Stack(app, 'Jobs');
  const job = addJob(stack, [small, large], {
    memory: gib(30),
    networkMode: ecs.NetworkMode.AWS_VPC,
    pools: [{ pool: Pool.fromLivePoolName(stack, 'Index', 'index'), containerPath: '/index' }],
  });
  const { taskDefinition, capacityProviderStrategies } = job;

  new ecs.Ec2Service(stack, 'Service', { cluster: job.cluster, taskDefinition, capacityProviderStrategies });
  const step = new tasks.EcsRunTask(stack, 'Step', {
    cluster: job.cluster,
    taskDefinition,
    launchTarget: new tasks.EcsEc2LaunchTarget({
      capacityProviderOptions: tasks.CapacityProviderOptions.custom(capacityProviderStrategies),
    }),
  });
  new sfn.StateMachine(stack, 'Flow', { definitionBody: sfn.DefinitionBody.fromChainable(step) });
  new events.Rule(stack, 'Rule', {
    schedule: events.Schedule.cron({ minute: '0' }),
    targets: [new JobTarget(job, { taskCount: 3, command: ['go'], deadLetterQueue: new sqs.Queue(stack, 'Dead') })],
  });
  const provider = expect.stringMatching(/Nodes:.*LargeProvider/);

  test('the task definition carries the constraints', () => {
    expect(constraintsOf(stack)).toEqual([
      expect.stringContaining('attribute:hpc.pools =~'),
      'attribute:hpc.partition == shared or attribute:hpc.partition !exists',
    ]);
  });

  test('Ec2Service', () => {
    const service = only(stack, 'AWS::ECS::Service');
    expect(service).toMatchObject({
      TaskDefinition: 'ScoreTask',
      CapacityProviderStrategy: [{ CapacityProvider: provider, Weight: 1 }],
    });
    expect(service.LaunchType).toBeUndefined();
    expect(job.cluster.connections.securityGroups).toHaveLength(2);
  });

  test('EcsRunTask', () => {
    const { Parameters } = JSON.parse(only(stack, 'AWS::StepFunctions::StateMachine').DefinitionString).States.Step;
    expect(Parameters).toMatchObject({
      TaskDefinition: taskOf(stack).Family,
      CapacityProviderStrategy: [{ CapacityProvider: provider, Weight: 1 }],
    });
    expect(Parameters.LaunchType).toBeUndefined();
  });

  test('EventBridge', () => {
    const [target] = only(stack, 'AWS::Events::Rule').Targets;
    expect(target.EcsParameters).toEqual({
      TaskDefinitionArn: 'ScoreTask',
      TaskCount: 3,
      CapacityProviderStrategy: [{ CapacityProvider: provider, Weight: 1 }],
      PropagateTags: 'TASK_DEFINITION',
      NetworkConfiguration: {
        AwsVpcConfiguration: { Subnets: [expect.any(String)], SecurityGroups: ['ScoreSecurityGroup.GroupId'] },
      },
    });
    expect(JSON.parse(target.Input)).toEqual({ containerOverrides: [{ name: 'job', command: ['go'] }] });
    expect(target.DeadLetterConfig).toEqual({ Arn: 'Dead.Arn' });
    const { PolicyDocument } = resources(stack, 'AWS::IAM::Policy').find(({ id }) => id.startsWith('RuleJobRole'));
    expect(PolicyDocument.Statement.map(({ Action }) => Action)).toEqual([
      'ecs:RunTask',
      'iam:PassRole',
      'ecs:TagResource',
    ]);
  });

  test("the CLI's record", () => {
    expect(recordOf(stack)).toMatchObject({
      capacity: 'large',
      capacityProvider: provider,
      subnets: [expect.any(String)],
    });
  });
});

test("a service waits for the association of the profile's provider", () => {
  const { stack, capacity, cluster } = withCapacity();
  const { taskDefinition, capacityProviderStrategies } = addJob(stack, [capacity]);
  new ecs.Ec2Service(stack, 'Service', { cluster, taskDefinition, capacityProviderStrategies });
  expect(only(stack, 'AWS::ECS::Service').dependsOn).toContain(
    only(stack, 'AWS::ECS::ClusterCapacityProviderAssociations').id,
  );
});

test('cdk-nag finds nothing in a profile, its grant, its target or its partitions', () => {
  const base = clusterStack();
  const { stack, app } = base;
  const capacities = [
    capacityOf(base, 'Own', 'm7i.xlarge', { partition: 'nightly' }),
    capacityOf(base, 'Lent', 'm7i.xlarge', { lendToPartitions: true }),
  ];
  const job = addJob(stack, capacities, {
    partition: 'nightly',
    image: ecs.ContainerImage.fromEcrRepository(ecr.Repository.fromRepositoryName(stack, 'Repo', 'score')),
    environment: { MODE: 'fast' },
    secrets: { KEY: ecs.Secret.fromSsmParameter(ssm.StringParameter.fromStringParameterName(stack, 'Key', 'key')) },
    networkMode: ecs.NetworkMode.AWS_VPC,
    vpcSubnets: { subnetType: ec2.SubnetType.PRIVATE_WITH_EGRESS },
  });
  job.grantRun(new iam.Role(stack, 'Runner', { assumedBy: new iam.AccountRootPrincipal() }));
  new events.Rule(stack, 'Rule', { schedule: events.Schedule.cron({ minute: '0' }), targets: [new JobTarget(job)] });
  app.synth();
  const findings = new AwsSolutionsChecks()
    .validateScope(app)
    .violations.flatMap(({ ruleName, violatingResources }) =>
      violatingResources.map(({ constructPath }) => `${constructPath} ${ruleName}`),
    );
  expect(findings.filter((finding) => !/^Test\/(Vpc|Cluster\/Resource)/.test(finding))).toEqual([]);
});
