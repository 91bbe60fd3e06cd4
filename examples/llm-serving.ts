import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import * as elbv2 from 'aws-cdk-lib/aws-elasticloadbalancingv2';
import type * as s3 from 'aws-cdk-lib/aws-s3';
import { Duration, type Size, type Stack } from 'aws-cdk-lib/core';
import { HpcCapacity, PoolSource, PoolStorage } from '../lib';

const PORT = 8000;

export interface Model {
  /** It has the model's files under `llm/VERSION/`. */
  readonly bucket: s3.IBucket;
  readonly version: string;
  readonly size: Size;
}

/** A model server behind an internal load balancer. To ship a model, or to go back, deploy with another `version`. */
export function addLlmServing(stack: Stack, cluster: ecs.ICluster, model: Model): HpcCapacity {
  const { bucket, version, size } = model;
  const capacity = new HpcCapacity(stack, 'Llm', {
    cluster,
    instanceTypes: [new ec2.InstanceType('g6e.12xlarge')],
    maxCapacity: 8, // twice the service's maximum, since a new task starts before an old one stops
    instanceStore: true,
    dockerOnInstanceStore: true,
  });
  const weights = capacity.addPool('weights', {
    size,
    storage: PoolStorage.instanceStore(), // the server reads them once, so they need no memory
    source: PoolSource.fromBucket(bucket, `llm/${version}/`, { version, exclude: ['original/**'] }),
    keepVersions: 2, // going back downloads nothing
  });
  const image = ecs.ContainerImage.fromRegistry('example/llm-server:1');
  capacity.prefetchImage(image);

  const taskDefinition = new ecs.Ec2TaskDefinition(stack, 'Server', { networkMode: ecs.NetworkMode.AWS_VPC });
  const server = taskDefinition.addContainer('server', {
    image,
    command: ['--model', '/models', '--tensor-parallel-size', '4', '--port', String(PORT)],
    memoryLimitMiB: 256 * 1024,
    gpuCount: 4,
    linuxParameters: new ecs.LinuxParameters(stack, 'Linux', { sharedMemorySize: 16 * 1024 }),
    portMappings: [{ containerPort: PORT }],
    logging: ecs.LogDrivers.awsLogs({ streamPrefix: 'server' }),
  });
  weights.mountIn(server, { containerPath: '/models' });

  const service = new ecs.Ec2Service(stack, 'Service', {
    cluster: capacity.cluster,
    taskDefinition,
    capacityProviderStrategies: [{ capacityProvider: capacity.capacityProviderName, weight: 1 }],
    minHealthyPercent: 100,
    circuitBreaker: { rollback: true },
    healthCheckGracePeriod: Duration.minutes(10), // the weights must reach the GPUs first
  });
  const targets = new elbv2.ApplicationLoadBalancer(stack, 'Balancer', { vpc: cluster.vpc })
    .addListener('Http', { port: 80, open: false }) // let clients in with connections.allowDefaultPortFrom
    .addTargets('Servers', { port: PORT, targets: [service], healthCheck: { path: '/health' } });
  service
    .autoScaleTaskCount({ minCapacity: 1, maxCapacity: 4 })
    .scaleOnRequestCount('Load', { requestsPerTarget: 600, targetGroup: targets });
  return capacity;
}
