import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { App, Size, Stack } from 'aws-cdk-lib/core';
import { HpcCapacity, PoolSecret, PoolSource } from '../../../lib';
import { commitOf } from '../../sandbox/services/hub';
import { HUB_PORT, MODEL } from './sources-fixture';

const stack = new Stack(new App(), 'Sources');
const vpc = new ec2.Vpc(stack, 'Vpc', { maxAzs: 1, restrictDefaultSecurityGroup: false });
const capacity = new HpcCapacity(stack, 'Batch', {
  cluster: new ecs.Cluster(stack, 'Cluster', { vpc }),
  instanceTypes: [new ec2.InstanceType('m7i.xlarge')],
});

const files = PoolSource.fromHuggingFace('org/model', {
  revision: commitOf(MODEL),
  endpoint: `http://127.0.0.1:${HUB_PORT}`,
  token: Secret.fromSecretNameV2(stack, 'Token', 'token'),
  exclude: ['original/**'],
});

capacity.addPool('model', {
  size: Size.mebibytes(16),
  source: PoolSource.fromRegistry('localhost/busybox', {
    files,
    secrets: { KEY: PoolSecret.fromSecretsManager(Secret.fromSecretNameV2(stack, 'Login', 'login'), 'key') },
    command: [
      'sh',
      '-c',
      'case $KEY in good*) echo "$KEY" | sha256sum >/pool/key ;; *) echo "bad $KEY"; exit 1 ;; esac',
    ],
  }),
});
