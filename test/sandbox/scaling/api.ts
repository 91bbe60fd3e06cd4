import type { Account } from '../account';
import { type Access, type Api, page, tagKeys } from '../api';
import type { Group } from '../services/auto-scaling';
import { type Groups, invalid, type Member } from './groups';

const MAX_INSTANCE_IDS = 50;

/** The query protocol sends every value as text. */
const numberOf = (text?: string) => (text === undefined ? undefined : Number(text));

function booleanOf(input: Record<string, string>, name: string): boolean {
  if (input[name] === undefined) throw invalid(`${name} must not be null`);
  return input[name] === 'true';
}

const paged = <T>(all: T[], { MaxRecords = 50, NextToken }, max: number) =>
  page(all, { size: Number(MaxRecords), token: NextToken, max, error: 'ValidationError' });

/** Auto Scaling's operations in the SDK's shapes, with the resources that the Service Authorization Reference lists. */
export function autoScalingApi(model: Groups<Group>, account: Account, typeOf: (instanceId: string) => string): Api {
  const onGroup = (name: string): Access[] => {
    const { arn, tags } = model.group(name);
    return [{ resource: arn, context: tagKeys(tags, 'aws:ResourceTag', 'autoscaling:ResourceTag') }];
  };

  const describeMember = ({ id, state, isProtected, source }: Member) => ({
    InstanceId: id,
    InstanceType: typeOf(id),
    AvailabilityZone: `${account.region}a`,
    LifecycleState: state,
    HealthStatus: 'Healthy',
    ProtectedFromScaleIn: isProtected,
    ...source,
  });

  const describeGroup = (group: Group, withInstances: boolean) => {
    const { source } = group.launch;
    const Overrides = group.overrides?.map((InstanceType) => ({ InstanceType }));
    const mixed = { LaunchTemplate: { LaunchTemplateSpecification: source.LaunchTemplate, Overrides } };
    return {
      AutoScalingGroupName: group.name,
      AutoScalingGroupARN: group.arn,
      ...(Overrides ? { MixedInstancesPolicy: mixed } : source),
      MinSize: group.minSize,
      MaxSize: group.maxSize,
      DesiredCapacity: model.desiredCapacity(group.name),
      NewInstancesProtectedFromScaleIn: group.protectedFromScaleIn,
      Instances: withInstances ? model.membersOf(group.name).map(describeMember) : [],
      Tags: Object.entries(group.tags).map(([Key, Value]) => ({ Key, Value, ResourceId: group.name })),
    };
  };

  return {
    DescribeAutoScalingGroups: {
      run: (input) => {
        if (input.Filters) throw invalid('The sandbox does not model Filters.');
        const groups = [...model.groups.values()].filter(
          ({ name }) => input.AutoScalingGroupNames?.includes(name) ?? true,
        );
        const { items, next } = paged(groups, input, 100);
        const withInstances = input.IncludeInstances !== 'false';
        return { AutoScalingGroups: items.map((group) => describeGroup(group, withInstances)), NextToken: next };
      },
    },
    // An id that it does not know is ignored (SDK, `DescribeAutoScalingInstancesType.InstanceIds`).
    DescribeAutoScalingInstances: {
      run: (input) => {
        if (input.InstanceIds?.length > MAX_INSTANCE_IDS)
          throw invalid(`InstanceIds can have at most ${MAX_INSTANCE_IDS} items.`);
        const members = [...model.groups.keys()]
          .flatMap((name) => model.membersOf(name))
          .filter(({ id }) => input.InstanceIds?.includes(id) ?? true);
        const { items, next } = paged(members, input, 50);
        return {
          AutoScalingInstances: items.map((it) => ({
            ...describeMember(it),
            AutoScalingGroupName: it.groupName,
            HealthStatus: 'HEALTHY',
          })),
          NextToken: next,
        };
      },
    },
    UpdateAutoScalingGroup: {
      access: ({ AutoScalingGroupName }) => onGroup(AutoScalingGroupName),
      run: ({ AutoScalingGroupName, MinSize, MaxSize, DesiredCapacity, ...others }) => {
        const [other] = Object.keys(others);
        if (other) throw invalid(`The sandbox updates only a group's sizes, not its ${other}.`);
        const [minSize, maxSize, desiredCapacity] = [MinSize, MaxSize, DesiredCapacity].map(numberOf);
        model.resize(AutoScalingGroupName, { minSize, maxSize, desiredCapacity });
        return {};
      },
    },
    SetInstanceProtection: {
      access: ({ AutoScalingGroupName }) => onGroup(AutoScalingGroupName),
      run: (input) => {
        const isProtected = booleanOf(input, 'ProtectedFromScaleIn');
        const members: Member[] = (input.InstanceIds ?? []).map((id: string) => model.member(id));
        const stranger = members.find(({ groupName }) => groupName !== input.AutoScalingGroupName);
        if (stranger) throw invalid(`The instance ${stranger.id} is not part of group ${input.AutoScalingGroupName}.`);
        for (const member of members) member.isProtected = isProtected;
        return {};
      },
    },
    TerminateInstanceInAutoScalingGroup: {
      access: ({ InstanceId }) => onGroup(model.member(InstanceId).groupName),
      run: (input) => {
        const { id, groupName } = model.member(input.InstanceId);
        model.terminateInstance(id, { decrement: booleanOf(input, 'ShouldDecrementDesiredCapacity') });
        return {
          Activity: {
            ActivityId: `${account.id}-${id}`,
            AutoScalingGroupName: groupName,
            Description: `Terminating EC2 instance: ${id}`,
            Cause: 'The instance was taken out of service in response to a user request.',
            StartTime: new Date(),
            StatusCode: 'InProgress',
          },
        };
      },
    },
  };
}
