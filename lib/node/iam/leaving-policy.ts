import type * as ecs from 'aws-cdk-lib/aws-ecs';
import type { Permission } from './permissions';

/** What a node reads before it leaves by itself. To drain and to terminate, it has the grants of a retirement. */
export function forLeaving(cluster: ecs.ICluster): Permission[] {
  return [
    { actions: ['ecs:ListContainerInstances'], resources: [cluster.clusterArn] },
    {
      actions: ['autoscaling:DescribeAutoScalingGroups', 'autoscaling:DescribeAutoScalingInstances'],
      resources: ['*'],
      wildcardReason: "Auto Scaling's Describe calls have no resource-level permissions.",
    },
  ];
}
