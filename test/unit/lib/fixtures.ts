import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { Annotations, Match, Template } from 'aws-cdk-lib/assertions';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import * as iam from 'aws-cdk-lib/aws-iam';
import { App, Stack } from 'aws-cdk-lib/core';
import { context } from '../../../cdk.json';
import { HpcCapacity, NodeAgent } from '../../../lib';
import { resolve } from '../../sandbox/assembly/intrinsics';

export const types = (...names) => names.map((name) => new ec2.InstanceType(name));

const assemblies = fs.mkdtempSync(path.join(os.tmpdir(), 'assemblies-'));
afterAll(() => fs.rmSync(assemblies, { recursive: true }));

/** With the recommended flags, but for the one that prints each expected warning. */
export function newApp(flags: object = context) {
  return new App({
    context: { ...flags, '@aws-cdk/core:annotationsInValidationReport': false },
    outdir: fs.mkdtempSync(path.join(assemblies, 'app-')),
    autoSynth: false,
  });
}

export function clusterStack({ app = newApp(), name = 'Test', env = undefined, ...clusterProps } = {}) {
  const stack = new Stack(app, name, { env });
  const vpc = new ec2.Vpc(stack, 'Vpc', { maxAzs: 1, natGateways: 1, restrictDefaultSecurityGroup: false });
  return { app, stack, vpc, cluster: new ecs.Cluster(stack, 'Cluster', { vpc, ...clusterProps }) };
}

export function addCapacity(scope, cluster, props = {}, id = 'Gpu') {
  return new HpcCapacity(scope, id, { cluster, instanceTypes: types('g6e.4xlarge'), ...props });
}

/** A cluster and a capacity in one stack. `props` may be a function of what is already there. */
export function withCapacity(props = {}, options = {}) {
  const base = clusterStack(options);
  return {
    ...base,
    capacity: addCapacity(base.stack, base.cluster, typeof props === 'function' ? props(base) : props),
  };
}

export function ownGroup({ stack, vpc }, templateProps = {}, id = 'Own') {
  const launchTemplate = new ec2.LaunchTemplate(stack, `${id}Template`, {
    instanceType: types('m7i.8xlarge')[0],
    machineImage: ecs.EcsOptimizedImage.amazonLinux2023(),
    role: new iam.Role(stack, `${id}Role`, { assumedBy: new iam.ServicePrincipal('ec2.amazonaws.com') }),
    requireImdsv2: true,
    httpPutResponseHopLimit: 1,
    ...templateProps,
  });
  return new autoscaling.AutoScalingGroup(stack, id, { vpc, launchTemplate });
}

export function addAgent({ stack, cluster }, autoScalingGroup, props = {}, id = 'Batch') {
  return new NodeAgent(stack, id, { cluster, autoScalingGroup, instanceTypes: types('m7i.8xlarge'), ...props });
}

const PSEUDO_PARAMETERS = {
  'AWS::Partition': 'aws',
  'AWS::Region': 'eu-west-1',
  'AWS::AccountId': '111122223333',
  'AWS::StackId': 'arn:aws:cloudformation:eu-west-1:111122223333:stack/Test/stack-uuid',
};
const withoutHash = (logicalId) => logicalId.replace(/[0-9A-F]{8}$/, '');
const SCOPE = {
  region: 'eu-west-1',
  ref: (name) => PSEUDO_PARAMETERS[name] ?? withoutHash(name),
  attribute: (logicalId, name) => `${withoutHash(logicalId)}.${name}`,
  importValue: (name) => name,
  stackOutput: (stack, output) => `${stack}:${output}`,
};

/** A stack's resources of one type. A reference reads `Cluster` or `Cluster.Arn`, after the logical id without its hash. */
export function resources(stack, type) {
  return Object.entries(Template.fromStack(stack).findResources(type)).map(([id, { Properties, DependsOn = [] }]) => ({
    ...resolve(Properties, SCOPE),
    id: withoutHash(id),
    dependsOn: DependsOn.map(withoutHash),
  }));
}

export function only(stack, type) {
  const found = resources(stack, type);
  expect(found).toHaveLength(1);
  return found[0];
}

export const launchData = (stack) => only(stack, 'AWS::EC2::LaunchTemplate').LaunchTemplateData;

export const userDataOf = (stack) => Buffer.from(launchData(stack).UserData, 'base64').toString();

export const specOf = (stack) => JSON.parse(/spec\.json <<'\w+'\n(.*)/.exec(userDataOf(stack))[1]);

/** The library's warnings, each ending in its id. */
export const warningsOf = (stack) =>
  Annotations.fromStack(stack)
    .findWarning('*', Match.stringLikeRegexp('cdk-ecs-hpc:'))
    .map(({ entry }) => entry.data);

export const infosOf = (stack) =>
  Annotations.fromStack(stack)
    .findInfo('*', Match.stringLikeRegexp('cdk-ecs-hpc:'))
    .map(({ entry }) => entry.data);
