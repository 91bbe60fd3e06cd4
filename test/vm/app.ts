import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import * as s3 from 'aws-cdk-lib/aws-s3';
import { App, Size, Stack } from 'aws-cdk-lib/core';
import { HpcCapacity, PoolSource } from '../../lib';

/* The example, with reservations that fit the guest's 2 GiB and are enforced. */

const stack = new Stack(new App(), 'Vm');
const vpc = new ec2.Vpc(stack, 'Vpc', { maxAzs: 1, restrictDefaultSecurityGroup: false });

const capacity = new HpcCapacity(stack, 'Guest', {
  cluster: new ecs.Cluster(stack, 'Cluster', { vpc }),
  instanceTypes: [new ec2.InstanceType('m7i.xlarge')],
  maxCapacity: 1,
  reservations: { monitoring: { memory: Size.mebibytes(256), cpu: 512 } },
  enforceReservations: true,
  livePools: {
    sources: [PoolSource.fromBucket(s3.Bucket.fromBucketName(stack, 'Data', 'data'), '')],
    allowLoaderImages: true,
  },
});
capacity.addCpuClass('bound', { bindMemory: true });
capacity.addCpuClass('quiet', { bindMemory: true, hideHyperthreads: true });
