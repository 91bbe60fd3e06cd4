import type * as sdk from '@aws-sdk/client-auto-scaling';
import { clientConfig, isAwsError, withDeadline } from './clients';

export interface GroupFacts {
  readonly min: number;
  readonly max: number;
  readonly desired: number;
  /** Whether a new instance is known to get another launch template, or another version of it, than this one did. */
  readonly launchesOtherwise: boolean;
}

/** `set-aside`: an operator has put the instance on standby, or detached it. */
export type Lifecycle = 'member' | 'terminating' | 'set-aside';

export interface AutoScalingCalls {
  describeGroups(input: sdk.AutoScalingGroupNamesType): Promise<sdk.AutoScalingGroupsType>;
  describeInstances(input: sdk.DescribeAutoScalingInstancesType): Promise<sdk.AutoScalingInstancesType>;
  terminate(input: sdk.TerminateInstanceInAutoScalingGroupType): Promise<unknown>;
}

type Launch = Pick<sdk.AutoScalingInstanceDetails, 'LaunchTemplate' | 'LaunchConfigurationName'>;

/** The Auto Scaling group of this instance. */
export class Group {
  /** Its launch never changes, and its group hardly ever, so they are not read for each look. */
  private member?: sdk.AutoScalingInstanceDetails;

  constructor(
    private readonly calls: AutoScalingCalls,
    private readonly instanceId: () => Promise<string>,
  ) {}

  async describe(): Promise<GroupFacts> {
    const member = this.member ?? (await this.describeMember());
    if (!member) throw new Error(`${await this.instanceId()} is in no Auto Scaling group`);
    const name = member.AutoScalingGroupName ?? '';
    // With its instances, the call is slow and soon throttled in a large group.
    const reply = await this.calls.describeGroups({ AutoScalingGroupNames: [name], IncludeInstances: false });
    const group = reply.AutoScalingGroups?.[0];
    const { MinSize: min, MaxSize: max, DesiredCapacity: desired } = group ?? {};
    if (!group || min === undefined || max === undefined || desired === undefined) {
      throw new Error(`Auto Scaling does not describe the group ${name}`);
    }
    return { min, max, desired, launchesOtherwise: differ(member, launchFor(group, member.InstanceType)) };
  }

  async lifecycle(): Promise<Lifecycle> {
    const { LifecycleState: state = '' } = (await this.describeMember()) ?? { LifecycleState: 'Detached' };
    if (state.startsWith('Terminat')) return 'terminating';
    return /Standby|Detach/.test(state) ? 'set-aside' : 'member';
  }

  /** Auto Scaling itself refuses to shrink a group below its minimum, however many instances ask at once. */
  async terminateInstance({ shrink }: { readonly shrink: boolean }): Promise<'terminating' | 'at-minimum'> {
    try {
      await this.calls.terminate({ InstanceId: await this.instanceId(), ShouldDecrementDesiredCapacity: shrink });
      return 'terminating';
    } catch (error) {
      if (shrink && isAwsError(error, 'ValidationError', /min.*size/i)) return 'at-minimum';
      throw error;
    }
  }

  private async describeMember(): Promise<sdk.AutoScalingInstanceDetails | undefined> {
    const reply = await this.calls.describeInstances({ InstanceIds: [await this.instanceId()] });
    this.member = reply.AutoScalingInstances?.[0];
    return this.member;
  }
}

function launchFor(group: sdk.AutoScalingGroup, instanceType: string | undefined): Launch {
  const mixed = group.MixedInstancesPolicy?.LaunchTemplate;
  if (!mixed) return group;
  const override = mixed.Overrides?.find(({ InstanceType }) => InstanceType === instanceType);
  return { LaunchTemplate: override?.LaunchTemplateSpecification ?? mixed.LaunchTemplateSpecification };
}

function differ(had: Launch, next: Launch): boolean {
  // Auto Scaling drops the name from an instance whose launch configuration has been deleted.
  if (next.LaunchConfigurationName) return had.LaunchConfigurationName !== next.LaunchConfigurationName;
  if (!had.LaunchTemplate || !next.LaunchTemplate) return next.LaunchTemplate !== undefined;
  if (had.LaunchTemplate.LaunchTemplateId !== next.LaunchTemplate.LaunchTemplateId) return true;
  const versions = [had.LaunchTemplate.Version, next.LaunchTemplate.Version];
  // `$Latest` and `$Default` may well be this very version.
  return versions.every((version) => /^\d+$/.test(version ?? '')) && versions[0] !== versions[1];
}

/** Many nodes never call Auto Scaling before their end, so its client is not worth its memory until the first call. */
export function autoScalingCalls(region: string): AutoScalingCalls {
  const open = async () => {
    const commands = await import('./auto-scaling-sdk.js');
    return { commands, client: withDeadline(new commands.AutoScalingClient(clientConfig(region))) };
  };
  let opened: ReturnType<typeof open> | undefined;
  const using = async <T>(call: (api: Awaited<ReturnType<typeof open>>) => Promise<T>) => {
    opened ??= open();
    return call(await opened);
  };
  return {
    describeGroups: (input) =>
      using(({ client, commands }) => client.send(new commands.DescribeAutoScalingGroupsCommand(input))),
    describeInstances: (input) =>
      using(({ client, commands }) => client.send(new commands.DescribeAutoScalingInstancesCommand(input))),
    terminate: (input) =>
      using(({ client, commands }) => client.send(new commands.TerminateInstanceInAutoScalingGroupCommand(input))),
  };
}
