import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import * as s3 from 'aws-cdk-lib/aws-s3';
import { App, Size, Stack } from 'aws-cdk-lib/core';
import { HpcCapacity, PoolSource, PoolStorage } from '../../../lib';

const stack = new Stack(new App(), 'DiskPools');
const vpc = new ec2.Vpc(stack, 'Vpc', { maxAzs: 1, restrictDefaultSecurityGroup: false });
const bucket = s3.Bucket.fromBucketName(stack, 'Data', 'data');
const capacity = new HpcCapacity(stack, 'Servers', {
  cluster: new ecs.Cluster(stack, 'Cluster', { vpc }),
  instanceTypes: [new ec2.InstanceType('m6id.xlarge')],
  instanceStore: true,
  livePools: { sources: [PoolSource.fromBucket(bucket, '')], allowLoaderImages: true },
});
capacity.addPool('weights', {
  size: Size.mebibytes(512),
  storage: PoolStorage.instanceStore(),
  source: PoolSource.fromBucket(bucket, 'weights/'),
  keepVersions: 2,
});
