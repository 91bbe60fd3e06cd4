import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { Lazy } from 'aws-cdk-lib/core';
import type { Construct } from 'constructs';
import type { Hardware } from '../../node/instance-types';
import { commonEfaLayout } from './efa-layout';
import { amendLaunchData } from './launch-data';

/** Gives `template` its EFA interfaces, and the security group by which they reach each other. */
export function addEfaInterfaces(
  scope: Construct,
  template: ec2.LaunchTemplate,
  vpc: ec2.IVpc,
  types: readonly Hardware[],
): void {
  const layout = commonEfaLayout(types);
  // EFA traffic is not IP, so only a rule that names the group lets it out. CDK drops that rule from a group
  // that allows all outbound traffic, hence a group of its own.
  const fabric = new ec2.SecurityGroup(scope, 'EfaSecurityGroup', { vpc, allowAllOutbound: false });
  fabric.connections.allowInternally(ec2.Port.allTraffic(), 'EFA');
  const all = Lazy.list({
    produce: () => [...template.connections.securityGroups, fabric].map(({ securityGroupId }) => securityGroupId),
  });
  amendLaunchData(template, {
    // EC2 refuses these beside network interfaces.
    securityGroupIds: undefined,
    networkInterfaces: layout.map((each) => ({
      ...each,
      groups: each.interfaceType === 'efa-only' ? [fabric.securityGroupId] : all,
      deleteOnTermination: true,
    })),
  });
}
