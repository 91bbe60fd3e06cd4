import type * as ec2 from 'aws-cdk-lib/aws-ec2';

type LaunchData = ec2.CfnLaunchTemplate.LaunchTemplateDataProperty;

/** Sets what `ec2.LaunchTemplate` has no prop for. Unlike an override, this is type-checked and seen by cdk-nag. */
export function amendLaunchData(template: ec2.LaunchTemplate, changes: LaunchData): void {
  const resource = template.node.defaultChild as ec2.CfnLaunchTemplate;
  resource.launchTemplateData = { ...resource.launchTemplateData, ...changes };
}
