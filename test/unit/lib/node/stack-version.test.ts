import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as s3 from 'aws-cdk-lib/aws-s3';
import { Aws, CfnDynamicReference, CfnDynamicReferenceService, Size, Tags } from 'aws-cdk-lib/core';
import { PoolSource, PurchaseOption } from '../../../../lib';
import { capacityRecordsPath } from '../../../../lib/model/capacity-record';
import { addAgent, clusterStack, launchData, newApp, only, resources, specOf, types, withCapacity } from '../fixtures';

/** An app with tokens of several kinds in its spec, its user data and its launch template. */
function build(props = {}, change = (_) => {}) {
  const built = withCapacity(props);
  const bucket = new s3.Bucket(built.stack, 'Models');
  built.capacity.autoScalingGroup.addUserData(`echo ${bucket.bucketName} in ${built.stack.region}`);
  built.capacity.addPool('llm', { size: Size.gibibytes(8), source: PoolSource.fromBucket(bucket, 'v1/') });
  change(built);
  return built.stack;
}
const image = (id) => ec2.MachineImage.genericLinux({ 'eu-west-1': id });
const launchTemplateOf = ({ capacity }) => capacity.launchTemplate.node.defaultChild;

const stack = build();
const usual = specOf(stack).stack;

test('user data, the document, the record and the association carry one revision, which ends in the image', () => {
  const script = resources(stack, 'AWS::SSM::Document')
    .find(({ id }) => id.endsWith('Apply'))
    .Content.mainSteps[0].inputs.runCommand.join('\n');
  expect(JSON.parse(Buffer.from(/--spec='(.+?)'/.exec(script)[1], 'base64').toString())).toEqual(specOf(stack));
  expect(script).not.toContain('Revision');

  const record = JSON.parse(only(stack, 'AWS::SSM::Parameter').Value);
  expect(record.revision).toBe(usual.revision);
  expect(only(stack, 'AWS::SSM::Association').Parameters.Revision).toEqual([`${usual.revision}:${record.agentBuild}`]);
  expect(usual.launch).toMatchObject({ image: launchData(stack).ImageId, instanceTypes: ['g6e.4xlarge'] });
  expect(usual.revision.split('.')).toEqual([expect.stringMatching(/^[0-9a-f]{12}$/), usual.launch.image]);
});

test("persisted changes live under the stack's UUID, outside the folder of the records", () => {
  const { persistedPath } = specOf(stack);
  expect(persistedPath).toBe('/ecs-hpc/Cluster/persisted/gpu/stack-uuid');
  expect(persistedPath.startsWith(capacityRecordsPath('Cluster'))).toBe(false);
  expect(JSON.parse(only(stack, 'AWS::SSM::Parameter').Value).persistedPath).toBe(persistedPath);
});

test("the revision ignores tokens' numbers, tags, the group's size and the agent's archive", () => {
  const other = build({ maxCapacity: 9, minimumScalingStepSize: 2 }, ({ app }) => Tags.of(app).add('commit', 'abc'));
  expect(specOf(other).stack).toEqual(usual);

  const [first, second] = ['aaaa', 'bbbb'].map((qualifier) => {
    const app = newApp({ '@aws-cdk/core:bootstrapQualifier': qualifier, '@aws-cdk/core:assetHashSalt': qualifier });
    return withCapacity({}, { app }).stack;
  });
  expect(launchData(first).UserData).not.toBe(launchData(second).UserData);
  expect(specOf(first).stack).toEqual(specOf(second).stack);
});

test.each([
  ['a pool', [], {}, ({ capacity }) => capacity.addPool('more', { size: Size.gibibytes(1) })],
  ['another type', ['instanceTypes'], { instanceTypes: types('g6e.8xlarge', 'g6e.4xlarge') }, undefined],
  ['an ECS setting', ['userData'], { ecsConfig: { ECS_CONTAINER_STOP_TIMEOUT: '1m' } }, undefined],
  ['an attribute', [], { attributes: { team: 'ml', region: Aws.REGION } }, undefined],
  ['a late command', ['userData'], {}, ({ capacity }) => capacity.autoScalingGroup.addUserData('true')],
  ['an on-exit command', ['userData'], {}, ({ capacity }) => capacity.autoScalingGroup.userData.addOnExitCommands(':')],
  ['a volume', ['settings'], { rootVolumeSize: Size.gibibytes(200) }, undefined],
  ['Spot', ['settings'], { purchaseOption: PurchaseOption.spot() }, undefined],
  [
    'a late security group',
    ['settings'],
    {},
    ({ capacity, stack, vpc }) => capacity.connections.addSecurityGroup(new ec2.SecurityGroup(stack, 'More', { vpc })),
  ],
  [
    'an overridden image',
    ['image'],
    {},
    (built) => launchTemplateOf(built).addPropertyOverride('LaunchTemplateData.ImageId', 'ami-0123'),
  ],
])('%s changes the revision, and of the launch settings %j', (_, fields, props, change) => {
  const { revision, launch } = specOf(build(props, change)).stack;
  expect(revision).not.toBe(usual.revision);
  expect(Object.keys(launch).filter((field) => String(launch[field]) !== String(usual.launch[field]))).toEqual(fields);
});

test('attributes beside other ECS settings are in the spec, and in no launch setting', () => {
  const ecsConfig = { ECS_CONTAINER_STOP_TIMEOUT: '1m' };
  const [without, added] = [{}, { attributes: { team: 'ml' } }].map((props) => specOf(build({ ecsConfig, ...props })));
  expect([added.attributes, added.stack.launch]).toEqual([{ team: 'ml' }, without.stack.launch]);
});

test('an image that is a dynamic reference is left unknown', () => {
  const id = new CfnDynamicReference(CfnDynamicReferenceService.SSM, '/images/gpu').toString();
  const machineImage = { getImage: () => ({ imageId: id, osType: 0, userData: ec2.UserData.forLinux() }) };
  const { revision, launch } = specOf(withCapacity({ machineImage }).stack).stack;
  expect([launch.image, revision]).toEqual([undefined, expect.stringMatching(/^\w{12}$/)]);
});

test('a launch configuration is read too, and waits for the association', () => {
  const base = clusterStack({ app: newApp({}), env: { region: 'eu-west-1' } });
  const group = new autoscaling.AutoScalingGroup(base.stack, 'Own', {
    vpc: base.vpc,
    instanceType: types('m7i.8xlarge')[0],
    machineImage: image('ami-0abc'),
  });
  addAgent(base, group);
  const { UserData, dependsOn } = only(base.stack, 'AWS::AutoScaling::LaunchConfiguration');
  expect(Buffer.from(UserData, 'base64').toString()).toContain('"launch":{"image":"ami-0abc"');
  expect(dependsOn).toContain('BatchUpdatesAssociation');
});

describe('with multipart user data', () => {
  function launchOf(props = {}, command = 'true') {
    const userData = new ec2.MultipartUserData();
    userData.addUserDataPart(ec2.UserData.forLinux(), ec2.MultipartBody.SHELL_SCRIPT, true);
    userData.addCommands(command);
    const script = resources(build({ userData, ...props }), 'AWS::SSM::Document')
      .find(({ id }) => id.endsWith('Apply'))
      .Content.mainSteps[0].inputs.runCommand.join('\n');
    return JSON.parse(Buffer.from(/--spec='(.+?)'/.exec(script)[1], 'base64').toString()).stack.launch;
  }
  const launch = launchOf();

  test.each([
    ['a reservation', { reservations: { os: { memory: Size.gibibytes(1) } } }],
    ['an attribute', { attributes: { team: 'ml', region: Aws.REGION } }],
  ])('%s is no launch setting', (_, props) => expect(launchOf(props)).toEqual(launch));

  test('a command is one', () => expect(launchOf({}, 'false').userData).not.toBe(launch.userData));
});
