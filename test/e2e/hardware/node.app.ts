import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import { App, Size, Stack } from 'aws-cdk-lib/core';
import { HpcCapacity } from '../../../lib';

const stack = new Stack(new App(), 'Hardware');
const vpc = new ec2.Vpc(stack, 'Vpc', { maxAzs: 1, restrictDefaultSecurityGroup: false });
const cluster = new ecs.Cluster(stack, 'Cluster', { vpc });
new HpcCapacity(stack, 'Mpi', {
  cluster,
  instanceTypes: [new ec2.InstanceType('r6idn.32xlarge')],
  efa: true,
  instanceStore: true,
  hugePages: Size.gibibytes(4),
  hyperthreading: false,
  attributes: { team: 'cfd' },
}).addVpcEndpoints();

// A launch template has one core count, so on types of two sizes the agent must turn the threads off.
new HpcCapacity(stack, 'Mixed', {
  cluster,
  instanceTypes: [new ec2.InstanceType('m7i.xlarge'), new ec2.InstanceType('m7i.2xlarge')],
  hyperthreading: false,
});

new HpcCapacity(stack, 'Gpu', { cluster, instanceTypes: [new ec2.InstanceType('g6e.xlarge')] });
