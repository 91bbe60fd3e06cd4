import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import * as s3 from 'aws-cdk-lib/aws-s3';
import { App, Size, Stack } from 'aws-cdk-lib/core';
import { HpcCapacity, PoolSource } from '../../../lib';
import { JOB_IMAGE } from './servers';

const stack = new Stack(new App(), 'Bench');
const vpc = new ec2.Vpc(stack, 'Vpc', { maxAzs: 1, restrictDefaultSecurityGroup: false });
const cluster = new ecs.Cluster(stack, 'Cluster', { vpc });
const source = PoolSource.fromBucket(s3.Bucket.fromBucketName(stack, 'Bucket', 'bench'), 'weights/');

function capacity(name: string): HpcCapacity {
  const instanceTypes = [new ec2.InstanceType('g6e.4xlarge')];
  const created = new HpcCapacity(stack, name, { cluster, instanceTypes, maxCapacity: 20 });
  created.addPool('weights', { size: Size.mebibytes(64), source });
  return created;
}

capacity('serial');
capacity('together').prefetchImage(ecs.ContainerImage.fromRegistry(JOB_IMAGE));
