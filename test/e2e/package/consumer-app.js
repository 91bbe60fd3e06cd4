const { App, Size, Stack, aws_ec2: ec2, aws_ecs: ecs } = require('aws-cdk-lib');
const { HpcCapacity } = require('cdk-ecs-hpc');

const stack = new Stack(new App(), 'Consumer');
new HpcCapacity(stack, 'Gpu', {
  cluster: new ecs.Cluster(stack, 'Cluster'),
  instanceTypes: [new ec2.InstanceType('g6e.4xlarge')],
  reservations: { monitoring: { memory: Size.gibibytes(2), cpu: 512 } },
});
