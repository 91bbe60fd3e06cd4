import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import { App, Size, Stack } from 'aws-cdk-lib/core';
import { HpcCapacity } from '../../../lib';

const stack = new Stack(new App(), 'Hardware');
const vpc = new ec2.Vpc(stack, 'Vpc', { maxAzs: 1, restrictDefaultSecurityGroup: false });
new HpcCapacity(stack, 'Mpi', {
  cluster: new ecs.Cluster(stack, 'Cluster', { vpc }),
  instanceTypes: [new ec2.InstanceType('r6idn.32xlarge')],
  efa: true,
  instanceStore: true,
  hugePages: Size.gibibytes(4),
  hyperthreading: false,
  attributes: { team: 'cfd' },
}).addVpcEndpoints();
