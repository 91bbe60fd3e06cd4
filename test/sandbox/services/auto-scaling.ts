import type { Account } from '../account';
import { type Api, ApiError, page, type Tags, tagKeys } from '../api';
import type { Instance } from '../node/instance';

/** What a launch template's version or a launch configuration gives an instance. */
export interface CpuOptions {
  readonly CoreCount?: number;
  readonly ThreadsPerCore?: number;
}

export interface LaunchSettings {
  /** As DescribeAutoScalingGroups shows it, for a group and for an instance alike. */
  readonly source: { LaunchTemplate?: object; LaunchConfigurationName?: string };
  readonly instanceType?: string;
  readonly cpuOptions?: CpuOptions;
  readonly userData: string;
  readonly role?: string;
  readonly tags: Tags;
}

export interface Group {
  readonly name: string;
  readonly arn: string;
  readonly minSize: number;
  readonly maxSize: number;
  readonly tags: Tags;
  readonly launch: LaunchSettings;
  /** From a mixed instances policy. */
  readonly overrides?: string[];
  readonly protectedFromScaleIn: boolean;
}

const invalid = (message: string) => new ApiError('ValidationError', message);

/** Groups launch nothing by themselves: tests do. */
export class AutoScaling {
  readonly groups = new Map<string, Group>();
  /** Each group's capacity provider. */
  readonly capacityProviders = new Map<string, string>();
  /** By group: instances that Auto Scaling would launch to replace terminated ones. */
  private readonly owed = new Map<string, number>();

  constructor(
    private readonly account: Account,
    private readonly instances: () => Instance[],
  ) {}

  noteLaunch(group: string): void {
    this.owed.set(group, Math.max((this.owed.get(group) ?? 0) - 1, 0));
  }

  api(): Api {
    return {
      DescribeAutoScalingGroups: { run: (input) => this.describeGroups(input) },
      TerminateInstanceInAutoScalingGroup: {
        access: ({ InstanceId }) => {
          const { arn, tags } = this.groups.get(this.instance(InstanceId).groupName);
          return [{ resource: arn, context: tagKeys(tags, 'aws:ResourceTag', 'autoscaling:ResourceTag') }];
        },
        run: (input) => this.terminate(input),
      },
    };
  }

  private instance(id: string): Instance {
    const instance = this.instances().find((it) => it.id === id && this.groups.has(it.groupName));
    if (!instance) throw invalid(`Instance Id not found - No managed instance found for instance ID: ${id}`);
    return instance;
  }

  private membersOf({ name }: Group): Instance[] {
    return this.instances().filter(({ groupName }) => groupName === name);
  }

  private desiredCapacity(group: Group): number {
    return Math.max(this.membersOf(group).length + (this.owed.get(group.name) ?? 0), group.minSize);
  }

  /** Scale-in protection does not stop this call (Auto Scaling User Guide, "Use instance scale-in protection"). */
  private terminate({ InstanceId, ShouldDecrementDesiredCapacity }) {
    if (ShouldDecrementDesiredCapacity === undefined) throw invalid('ShouldDecrementDesiredCapacity must not be null');
    const instance = this.instance(InstanceId);
    const group = this.groups.get(instance.groupName);
    if (ShouldDecrementDesiredCapacity !== 'true') {
      this.owed.set(group.name, (this.owed.get(group.name) ?? 0) + 1);
    } else if (this.desiredCapacity(group) <= group.minSize) {
      // The user guide's "Manual scaling": the desired capacity cannot go below the minimum.
      throw invalid(
        `Currently, desiredSize equals minSize (${group.minSize}). Terminating instance without replacement will ` +
          "violate group's min size constraint. Either set shouldDecrementDesiredCapacity flag to false or lower group's min size.",
      );
    }
    instance.terminateSoon();
    return {
      Activity: {
        ActivityId: `${this.account.id}-${InstanceId}`,
        AutoScalingGroupName: group.name,
        Description: `Terminating EC2 instance: ${InstanceId}`,
        Cause: 'The instance was taken out of service in response to a user request.',
        StartTime: new Date(),
        StatusCode: 'InProgress',
      },
    };
  }

  private describeGroups({ AutoScalingGroupNames, Filters, MaxRecords = 50, NextToken }) {
    if (Filters) throw invalid('The sandbox does not model Filters.');
    const groups = [...this.groups.values()].filter(({ name }) => AutoScalingGroupNames?.includes(name) ?? true);
    const { items, next } = page(groups, {
      size: Number(MaxRecords),
      token: NextToken,
      max: 100,
      error: 'ValidationError',
    });
    return { AutoScalingGroups: items.map((group) => this.describe(group)), NextToken: next };
  }

  private describe(group: Group) {
    const { source } = group.launch;
    const Overrides = group.overrides?.map((InstanceType) => ({ InstanceType }));
    const mixed = { LaunchTemplate: { LaunchTemplateSpecification: source.LaunchTemplate, Overrides } };
    return {
      AutoScalingGroupName: group.name,
      AutoScalingGroupARN: group.arn,
      ...(Overrides ? { MixedInstancesPolicy: mixed } : source),
      MinSize: group.minSize,
      MaxSize: group.maxSize,
      DesiredCapacity: this.desiredCapacity(group),
      NewInstancesProtectedFromScaleIn: group.protectedFromScaleIn,
      Instances: this.membersOf(group).map((instance) => ({
        InstanceId: instance.id,
        InstanceType: instance.instanceType,
        AvailabilityZone: `${this.account.region}a`,
        LifecycleState: 'InService',
        HealthStatus: 'Healthy',
        ProtectedFromScaleIn: group.protectedFromScaleIn,
        ...instance.launch.source,
      })),
      Tags: Object.entries(group.tags).map(([Key, Value]) => ({ Key, Value, ResourceId: group.name })),
    };
  }
}
