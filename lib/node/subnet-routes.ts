import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { findInEnvironment } from '../private/identity';

/** Instances call AWS as they boot and as they drain, so their routes must come before the group and outlast it. */
export function dependOnRoutes(group: autoscaling.AutoScalingGroup): void {
  const resource = group.node.defaultChild;
  if (!(resource instanceof autoscaling.CfnAutoScalingGroup)) return;
  // A group does not expose its subnets, only their ids.
  const ids: unknown[] = [resource.vpcZoneIdentifier].flat();
  const subnets = findInEnvironment(group, ec2.Subnet.isVpcSubnet).filter(({ subnetId }) => ids.includes(subnetId));
  resource.node.addDependency(...subnets.map((subnet) => subnet.internetConnectivityEstablished));
}
