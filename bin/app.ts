import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import { App, CfnOutput, Size, Stack } from 'aws-cdk-lib/core';
import { HpcCapacity } from '../lib';

const app = new App();
const stack = new Stack(app, 'EcsHpcExample');

// Restricting the default security group would add a Lambda function, and nothing here uses that group.
const vpc = new ec2.Vpc(stack, 'Vpc', { maxAzs: 2, natGateways: 1, restrictDefaultSecurityGroup: false });
const cluster = new ecs.Cluster(stack, 'Cluster', { vpc });

// To see a deploy reach running instances, deploy again with `-c monitoringGiB=6`.
const monitoringGiB = Number(app.node.tryGetContext('monitoringGiB') ?? 2);

const capacity = new HpcCapacity(stack, 'Gpu', {
  cluster,
  capacityName: 'gpu',
  instanceTypes: [new ec2.InstanceType('g6e.4xlarge')],
  maxCapacity: 4,
  reservations: { monitoring: { memory: Size.gibibytes(monitoringGiB), cpu: 512 } },
});

new CfnOutput(stack, 'ClusterName', { value: cluster.clusterName });
new CfnOutput(stack, 'CapacityProviderName', { value: capacity.capacityProviderName });
