import type { AutoScalingGroup, Instance } from '@aws-sdk/client-auto-scaling';
import { Failure } from '../../output/failure';
import type { Target } from './targets';

/** Returns a test of whether an instance's group would launch it differently today: a failure, where there is no telling. */
export function outdatedAmong(groups: readonly AutoScalingGroup[]): (target: Target) => boolean | Failure {
  const members = new Map(groups.flatMap(({ Instances = [] }) => Instances.map((each) => [each.InstanceId, each])));
  return ({ instanceId, record }) => {
    const group = groups.find(({ AutoScalingGroupName }) => AutoScalingGroupName === record.autoScalingGroup);
    const member = members.get(instanceId);
    return group && member
      ? isOutdated(group, member)
      : unknown(`not in Auto Scaling group ${record.autoScalingGroup}`);
  };
}

function unknown(why: string): Failure {
  return new Failure(
    'unknown-launch-settings',
    `${why}; to retire it anyway, use --instance and --replace without --outdated`,
  );
}

function isOutdated(group: AutoScalingGroup, member: Instance): boolean | Failure {
  if (group.LaunchConfigurationName) return member.LaunchConfigurationName !== group.LaunchConfigurationName;

  const mixed = group.MixedInstancesPolicy?.LaunchTemplate;
  const override = mixed?.Overrides?.find(({ InstanceType }) => InstanceType === member.InstanceType);
  const current = override?.LaunchTemplateSpecification ?? mixed?.LaunchTemplateSpecification ?? group.LaunchTemplate;
  if (member.LaunchTemplate?.LaunchTemplateId !== current?.LaunchTemplateId) return true;
  const version = current?.Version ?? '$Default';
  if (version.startsWith('$')) return unknown(`its group follows launch template version ${version}, not a number`);
  return member.LaunchTemplate?.Version !== version;
}
