import { Template } from 'aws-cdk-lib/assertions';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as logs from 'aws-cdk-lib/aws-logs';
import { CfnParameter, Duration, Size, Stack, Token } from 'aws-cdk-lib/core';
import { StartupFailureAction } from '../../../../lib';
import {
  addCapacity,
  clusterStack,
  launchData,
  newApp,
  only,
  resources,
  specOf,
  types,
  userDataOf,
  warningsOf,
  withCapacity,
} from '../fixtures';

const GROUP = 'AWS::AutoScaling::AutoScalingGroup';
const PROVIDER = 'AWS::ECS::CapacityProvider';
const token = (value) => Token.asString({ Ref: value });

describe('by default', () => {
  const { stack, capacity, cluster } = withCapacity();

  test('instances have an encrypted gp3 root and keep their credentials from containers', () => {
    expect(launchData(stack)).toMatchObject({
      InstanceType: 'g6e.4xlarge',
      MetadataOptions: { HttpTokens: 'required', HttpPutResponseHopLimit: 1 },
      BlockDeviceMappings: [{ DeviceName: '/dev/xvda', Ebs: { Encrypted: true, VolumeType: 'gp3', VolumeSize: 100 } }],
    });
  });

  test('the group starts empty, in private subnets, and ECS scales, protects and drains it', () => {
    const group = only(stack, GROUP);
    expect(group).toMatchObject({ MinSize: '0', MaxSize: '1', NewInstancesProtectedFromScaleIn: true });
    expect(group.DesiredCapacity).toBeUndefined();
    expect(group.VPCZoneIdentifier).toEqual(['VpcPrivateSubnet1Subnet']);
    expect(only(stack, PROVIDER).AutoScalingGroupProvider).toMatchObject({
      ManagedScaling: { Status: 'ENABLED', TargetCapacity: 100 },
      ManagedTerminationProtection: 'ENABLED',
      ManagedDraining: 'ENABLED',
    });
    expect(userDataOf(stack)).toContain('ECS_ENABLE_SPOT_INSTANCE_DRAINING=true');
  });

  test('instances are tagged, and launch only once their permissions exist', () => {
    expect(only(stack, GROUP).Tags).toEqual([
      { Key: 'hpc.capacity', Value: 'gpu', PropagateAtLaunch: true },
      { Key: 'hpc.cluster', Value: 'Cluster', PropagateAtLaunch: true },
    ]);
    expect(only(stack, GROUP).dependsOn).toContain('GpuAgentInstancePolicy');
  });

  test('the spec has the documented defaults', () => {
    expect(specOf(stack)).toMatchObject({
      region: 'eu-west-1',
      cluster: 'Cluster',
      capacity: 'gpu',
      logGroup: only(stack, 'AWS::Logs::LogGroup').id,
      reservations: [],
      startupTimeoutMs: 15 * 60_000,
      onStartupFailure: 'replace',
      drainTimeoutMs: 48 * 3_600_000,
      enforceReservations: false,
    });
    expect(only(stack, 'AWS::Logs::LogGroup').RetentionInDays).toBe(30);
  });

  test('there is no warning, and services use the cluster itself', () => {
    expect(warningsOf(stack)).toEqual([]);
    expect(capacity.cluster).toBe(cluster);
  });
});

test('props reach the spec', () => {
  const { stack } = withCapacity(({ stack }) => ({
    capacityName: 'Big.1',
    startupTimeout: Duration.minutes(30),
    onStartupFailure: StartupFailureAction.KEEP,
    drainTimeout: Duration.seconds(0),
    enforceReservations: true,
    logGroup: logs.LogGroup.fromLogGroupName(stack, 'Logs', '/mine'),
  }));
  expect(specOf(stack)).toMatchObject({
    capacity: 'Big.1',
    startupTimeoutMs: 1_800_000,
    onStartupFailure: 'keep',
    drainTimeoutMs: 0,
    enforceReservations: true,
    logGroup: '/mine',
    placeholder: { liveFamily: expect.stringMatching(/^[\w-]+$/) },
  });
  expect(resources(stack, 'AWS::Logs::LogGroup')).toEqual([]);
});

test('it uses the given subnets, security groups, role and sizes', () => {
  const { stack, capacity } = withCapacity(({ stack, vpc }) => ({
    vpcSubnets: { subnetType: ec2.SubnetType.PUBLIC },
    securityGroups: ['A', 'B'].map((id) => new ec2.SecurityGroup(stack, id, { vpc })),
    role: new iam.Role(stack, 'Mine', { assumedBy: new iam.ServicePrincipal('ec2.amazonaws.com') }),
    rootVolumeSize: Size.tebibytes(1),
    minCapacity: 2,
    maxCapacity: 9,
    logRetention: logs.RetentionDays.ONE_WEEK,
  }));
  capacity.connections.allowFromAnyIpv4(ec2.Port.tcp(8080));

  expect(only(stack, GROUP)).toMatchObject({
    MinSize: '2',
    MaxSize: '9',
    VPCZoneIdentifier: ['VpcPublicSubnet1Subnet'],
  });
  expect(launchData(stack)).toMatchObject({
    SecurityGroupIds: ['A.GroupId', 'B.GroupId'],
    BlockDeviceMappings: [{ Ebs: { VolumeSize: 1024 } }],
  });
  expect(resources(stack, 'AWS::EC2::SecurityGroup').map((group) => group.SecurityGroupIngress[0].ToPort)).toEqual([
    8080, 8080,
  ]);
  expect(resources(stack, 'AWS::IAM::Policy').map((policy) => policy.Roles)).toEqual([['Mine'], ['Mine']]);
  expect(only(stack, 'AWS::Logs::LogGroup').RetentionInDays).toBe(7);
});

test('several types make a mixed group, in the order given', () => {
  const { stack } = withCapacity({ instanceTypes: types('g6e.4xlarge', 'g5.4xlarge') });
  expect(launchData(stack).InstanceType).toBeUndefined();
  expect(only(stack, GROUP).MixedInstancesPolicy.LaunchTemplate.Overrides).toEqual([
    { InstanceType: 'g6e.4xlarge' },
    { InstanceType: 'g5.4xlarge' },
  ]);
});

test('the sizes of the group and of the volume may be tokens', () => {
  const { stack } = withCapacity(({ stack }) => {
    const size = new CfnParameter(stack, 'Size', { type: 'Number' }).valueAsNumber;
    return { minCapacity: size, maxCapacity: size, targetCapacityPercent: size, rootVolumeSize: Size.gibibytes(size) };
  });
  expect(only(stack, GROUP).MaxSize).toBe('Size');
  expect(launchData(stack).BlockDeviceMappings[0].Ebs.VolumeSize).toBe('Size');
  expect(warningsOf(stack)).toEqual([]);
});

test.each([true, false])('there is no Lambda function with termination protection %s and no feature flags', (on) => {
  const { stack } = withCapacity({ enableManagedTerminationProtection: on }, { app: newApp({}) });
  expect(only(stack, PROVIDER).AutoScalingGroupProvider.ManagedTerminationProtection).toBe(on ? 'ENABLED' : 'DISABLED');
  const kinds = Object.values(Template.fromStack(stack).toJSON().Resources).map(({ Type }) => Type);
  expect(kinds.filter((kind) => /Lambda|Custom/.test(kind))).toEqual([]);
});

test('the provider is named only where a generated name would have a reserved prefix', () => {
  expect(only(withCapacity({}, { name: 'EcsBatch' }).stack, PROVIDER).Name).toMatch(/^hpc-gpu-[0-9a-f]{8}$/);
  expect(only(withCapacity({}, { name: 'Batch' }).stack, PROVIDER).Name).toBeUndefined();
});

test.each([
  [{ targetCapacityPercent: 80 }, /targetCapacityPercent is 80.*cdk-ecs-hpc:targetCapacityBelow100/],
  [{ startupTimeout: Duration.seconds(90) }, /startupTimeout is 1m 30s.*cdk-ecs-hpc:shortStartupTimeout/],
])('warns of a setting that may cost money (%#)', (props, warning) => {
  expect(warningsOf(withCapacity(props).stack)).toEqual([expect.stringMatching(warning)]);
});

test.each([
  [{ capacityName: 'a;reboot' }, 'Test/Gpu: capacityName "a;reboot" is not allowed'],
  [{ capacityName: 'x'.repeat(41) }, 'has 41 characters; use at most 40'],
  [{ capacityName: token('Name') }, 'capacityName is a token'],
  [{ minCapacity: -1 }, 'minCapacity is -1; give a whole number of 0 or more'],
  [{ maxCapacity: 1.5 }, 'maxCapacity is 1.5'],
  [{ minCapacity: 3, maxCapacity: 2 }, 'minCapacity (3) should be <= maxCapacity (2)'],
  [{ targetCapacityPercent: 0 }, 'targetCapacityPercent is 0; give a whole number from 1 to 100'],
  [{ rootVolumeSize: Size.gibibytes(8) }, 'rootVolumeSize (in GiB) is 8; give a whole number from 30'],
  [{ securityGroups: [] }, 'securityGroups is empty'],
  [{ startupTimeout: Duration.seconds(0) }, 'startupTimeout is 0 seconds; give whole seconds, from 1s to 12h'],
  [{ startupTimeout: Duration.millis(1500) }, 'startupTimeout is 1.5 seconds'],
  [{ drainTimeout: Duration.days(366) }, 'from 0s to 365d'],
  [{ drainTimeout: Duration.hours(Token.asNumber({ Ref: 'Hours' })) }, 'drainTimeout is a token'],
  [{ placeholderImage: "a'b" }, `placeholderImage "a'b" is not an image URI`],
  [({ stack }) => ({ logGroup: new logs.LogGroup(stack, 'L'), logRetention: 7 }), 'logRetention cannot be combined'],
])('fails on a bad prop (%#)', (props, message) => {
  expect(() => withCapacity(props)).toThrow(message);
});

test('fails when the id cannot serve as the name', () => {
  const { stack, cluster } = clusterStack();
  expect(() => addCapacity(stack, cluster, {}, 'My Nodes')).toThrow(
    `capacityName is not set, and the construct's id "my nodes"`,
  );
});

test('a cluster imported by ARN needs vpc', () => {
  const { stack, vpc } = clusterStack();
  const cluster = ecs.Cluster.fromClusterArn(stack, 'Prod', 'arn:aws:ecs:eu-west-1:111122223333:cluster/prod');
  expect(() => addCapacity(stack, cluster, {}, 'Without')).toThrow('imported without its VPC; set vpc');
  expect(addCapacity(stack, cluster, { vpc }).cluster.vpc).toBe(vpc);
  expect(specOf(stack).cluster).toBe('prod');
});

describe('capacity names', () => {
  test('fail when repeated in a cluster, even through an import in another stack', () => {
    const { app, stack, vpc, cluster } = withCapacity({}, { clusterName: 'prod' });
    const other = new Stack(app, 'Other');
    const imported = ecs.Cluster.fromClusterAttributes(other, 'Cluster', { clusterName: 'prod', vpc });
    const message = 'capacityName "gpu" is already used in this cluster, by Test/Gpu/Agent';
    expect(() => addCapacity(stack, cluster, {}, 'GPU')).toThrow(message);
    expect(() => addCapacity(other, imported)).toThrow(message);
  });

  test('may repeat in another cluster, and physical names still differ', () => {
    const first = withCapacity();
    const second = withCapacity({}, { app: first.app, name: 'Second' });
    const names = ({ stack }) => [
      ...resources(stack, 'AWS::SSM::Document').map(({ Name }) => Name),
      ...resources(stack, 'AWS::ECS::TaskDefinition').map(({ Family }) => Family),
    ];
    expect(new Set([...names(first), ...names(second)]).size).toBe(16);
  });

  test('may repeat in a cluster of the same name in another Region', () => {
    const inRegion = (region) => ({ name: region, clusterName: 'prod', env: { region } });
    const { app } = withCapacity({}, inRegion('eu-west-1'));
    expect(specOf(withCapacity({}, { app, ...inRegion('us-east-2') }).stack).region).toBe('us-east-2');
  });
});

// A change here replaces the resource in every user's stack, or fails their deploy on a name that is taken.
test('logical ids and physical names stay as released', () => {
  const { stack } = withCapacity({ reservations: { os: { cpu: 512 } } });
  const all = Template.fromStack(stack).toJSON().Resources;
  expect(Object.keys(all)).toEqual(
    expect.arrayContaining([
      'GpuRoleD860A26A',
      'GpuSecurityGroupCDEAE341',
      'GpuLaunchTemplateA4AB5F26',
      'GpuLaunchTemplateProfile9B5874CC',
      'GpuGroupASGB21B1ACC',
      'GpuProvider4F3BBE4C',
      'GpuAgentLogs37CB20C3',
      'GpuAgentRecord9AC0FF8B',
      'GpuAgentPlaceholdersDaemon5C7D9E24',
      'GpuAgentDocumentsStatus2EAD50D5',
      'GpuAgentDocumentsReserve017EA0E1',
      'GpuAgentDocumentsRelease212B7746',
      'GpuAgentDocumentsRetire3A27A44A',
      'GpuAgentDocumentsUpgradeB0BA0456',
    ]),
  );
  expect(all.GpuAgentDocumentsStatus2EAD50D5.Properties.Name).toBe('ecs-hpc-gpu-status-7e135468');
  expect(specOf(stack).placeholder.liveFamily).toBe('ecs-hpc-gpu-live-7e135468');
});
