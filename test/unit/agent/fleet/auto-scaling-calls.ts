import type { AutoScalingCalls } from '../../../../agent/platform/aws/group';
import type { ScalingModel } from '../../../sandbox/scaling/model';

/** Answers the agent's calls from the model, in the SDK's shapes. `around` is given each call to make. */
export function callsOn(scaling: ScalingModel, around: <T>(action: string, call: () => T) => T): AutoScalingCalls {
  const describeGroup = (name: string) => {
    const { minSize, maxSize, launch } = scaling.group(name);
    return { MinSize: minSize, MaxSize: maxSize, DesiredCapacity: scaling.desiredCapacity(name), ...launch?.source };
  };
  const describeInstance = (id: string) => {
    const { groupName, state, source } = scaling.member(id);
    return { AutoScalingGroupName: groupName, LifecycleState: state, ...source };
  };
  const isMember = (id: string) => scaling.members.has(id);
  return {
    describeGroups: async ({ AutoScalingGroupNames: names }) =>
      around('DescribeAutoScalingGroups', () => ({ AutoScalingGroups: names.map(describeGroup) }) as never),
    describeInstances: async ({ InstanceIds: ids }) =>
      around(
        'DescribeAutoScalingInstances',
        () => ({ AutoScalingInstances: ids.filter(isMember).map(describeInstance) }) as never,
      ),
    terminate: async ({ InstanceId, ShouldDecrementDesiredCapacity: decrement }) =>
      around('TerminateInstanceInAutoScalingGroup', () => scaling.terminateInstance(InstanceId, { decrement })),
  };
}
