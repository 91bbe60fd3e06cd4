import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import * as iam from 'aws-cdk-lib/aws-iam';
import { App, CfnResource, Size, Stack } from 'aws-cdk-lib/core';
import { HpcCapacity } from '../../lib';

/* Every kind of resource that the library makes, and one faulty resource to show that the validator ran. */

const app = new App({ postCliContext: { '@aws-cdk/core:validateAgainstDefaultRules': false } });
const network = new Stack(app, 'Network');
const vpc = new ec2.Vpc(network, 'Vpc', { maxAzs: 1, restrictDefaultSecurityGroup: false });
const reservations = { cache: { memory: Size.gibibytes(70), cpu: 512 } };

new HpcCapacity(network, 'Gpu', {
  cluster: new ecs.Cluster(network, 'Near', { vpc }),
  instanceTypes: [new ec2.InstanceType('g6e.4xlarge')],
  reservations,
});

const nodes = new Stack(app, 'EcsNodes');
new HpcCapacity(nodes, 'Mixed', {
  cluster: new ecs.Cluster(network, 'Far', { vpc }),
  instanceTypes: [new ec2.InstanceType('r7g.4xlarge'), new ec2.InstanceType('r8g.4xlarge')],
  otherCapacityProviderNames: ['FARGATE'],
  enableManagedTerminationProtection: false,
  reservations,
}).grantOperate(new iam.Role(nodes, 'Operator', { assumedBy: new iam.AccountRootPrincipal() }));

new CfnResource(nodes, 'Control', { type: 'AWS::ECS::Cluster', properties: { NoSuchProperty: true } });
