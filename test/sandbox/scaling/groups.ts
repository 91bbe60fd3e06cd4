import { ApiError } from '../api';
import type { EcsModel } from '../ecs/model';
import type { Resources } from '../ecs/state';

export interface ScalingGroup {
  readonly name: string;
  readonly minSize: number;
  readonly maxSize: number;
  /** For new instances. */
  readonly protectedFromScaleIn?: boolean;
  /** `source` names the launch template and its version, or the launch configuration. */
  readonly launch?: { readonly source: object };
}

export interface Sizes {
  readonly minSize?: number;
  readonly maxSize?: number;
  readonly desiredCapacity?: number;
}

export interface Member {
  readonly id: string;
  readonly groupName: string;
  readonly launchedAt: number;
  /** Its group's `launch.source` at that time. */
  readonly source?: object;
  state: 'Pending' | 'InService' | 'Terminating:Wait' | 'Terminating';
  isProtected: boolean;
  waitingSince?: number;
}

/** The machines. */
export interface Launcher<Group = ScalingGroup> {
  /** Starts an instance, which registers with ECS in its own time, and returns its id. */
  launch(group: Group): string;
  /** What each of the group's instance types has. */
  sizesOf(group: Group): Resources[];
  /** The instance's target lifecycle state is now `Terminated`. It runs on while it drains. */
  warn?(instanceId: string): void;
  /** Turns the instance off. Call `noteGone` once it is. */
  terminate(instanceId: string): void;
}

export interface ScalingOptions<Group> {
  readonly now: () => number;
  readonly ecs: EcsModel;
  readonly launcher: Launcher<Group>;
}

/** Without a launch hook, an instance is in service long before it has booted. The length is a guess. */
const PENDING_MS = 30_000;
/** The developer guide's "Safely stop Amazon ECS workloads running on EC2 instances". */
const MAX_DRAIN_MS = 48 * 3_600_000;

export const invalid = (message: string) => new ApiError('ValidationError', message);
export const isCounted = ({ state }: Member) => state === 'Pending' || state === 'InService';

/** Auto Scaling groups: their sizes and members, by the Auto Scaling User Guide and the SDK. */
export class Groups<Group extends ScalingGroup = ScalingGroup> {
  readonly groups = new Map<string, Group>();
  /** When false, groups launch nothing, shrink only to be deleted, and a terminated instance leaves at once. */
  isOn = true;

  protected readonly now: () => number;
  protected readonly ecs: EcsModel;
  protected readonly launcher: Launcher<Group>;
  private readonly members = new Map<string, Member>();
  private readonly desired = new Map<string, number>();
  private readonly deleting = new Set<string>();
  private isLaunching = false;

  constructor({ now, ecs, launcher }: ScalingOptions<Group>) {
    this.now = now;
    this.ecs = ecs;
    this.launcher = launcher;
  }

  /** Creates or updates a group. Without `desiredCapacity` it keeps its own, within the new limits. */
  putGroup(group: Group, desiredCapacity?: number): void {
    const { name, minSize, maxSize } = group;
    if (minSize > maxSize)
      throw invalid(`Max bound, ${maxSize}, must be greater than or equal to min bound, ${minSize}`);
    if (desiredCapacity < minSize || desiredCapacity > maxSize) {
      throw invalid(
        `Desired capacity:${desiredCapacity} must be between the specified min size:${minSize} and max size:${maxSize}`,
      );
    }
    this.groups.set(name, group);
    this.deleting.delete(name);
    this.setDesired(group, desiredCapacity ?? this.desiredCapacity(name));
  }

  /** `UpdateAutoScalingGroup`: what is not given stays. */
  resize(name: string, sizes: Sizes): void {
    const group = this.group(name);
    const { minSize = group.minSize, maxSize = group.maxSize, desiredCapacity } = sizes;
    this.putGroup({ ...group, minSize, maxSize }, desiredCapacity);
  }

  /** As CloudFormation does it: every size goes to 0, and the group leaves `groups` at the first tick that finds it empty. */
  beginDeletion(name: string): void {
    this.resize(name, { minSize: 0, maxSize: 0, desiredCapacity: 0 });
    this.deleting.add(name);
  }

  group(name: string): Group {
    if (!this.groups.has(name)) throw invalid(`AutoScalingGroup name not found - ${name}`);
    return this.groups.get(name);
  }

  desiredCapacity(name: string): number {
    return Math.max(this.desired.get(name) ?? 0, this.group(name).minSize);
  }

  member(instanceId: string): Member {
    const member = this.members.get(instanceId);
    if (member && this.groups.has(member.groupName)) return member;
    throw invalid(`Instance Id not found - No managed instance found for instance ID: ${instanceId}`);
  }

  /** Oldest first. */
  membersOf(name: string): Member[] {
    return [...this.members.values()].filter(({ groupName }) => groupName === name);
  }

  /** Takes in an instance that a test started. It fills a vacancy, or else raises the desired capacity, past any maximum. */
  adopt(name: string, instanceId: string): void {
    if (this.isLaunching) return;
    this.join(this.group(name), instanceId, 'InService', this.now());
    this.desired.set(name, Math.max(this.desiredCapacity(name), this.membersOf(name).filter(isCounted).length));
  }

  /** The machine is off, whether or not its group asked for that. If it did not, the group replaces it. */
  noteGone(instanceId: string): void {
    this.members.delete(instanceId);
    const registered = this.ecs.instanceOf(instanceId);
    if (registered) this.ecs.deregisterInstance(registered.arn);
  }

  /** `TerminateInstanceInAutoScalingGroup`, which protection does not stop ("Use instance scale-in protection"). */
  terminateInstance(instanceId: string, { decrement }: { decrement: boolean }): void {
    const member = this.member(instanceId);
    const { name, minSize } = this.group(member.groupName);
    // The error is one that the API lists. That it is the answer to a second call is a guess.
    if (!isCounted(member)) throw new ApiError('ScalingActivityInProgress', `${instanceId} is being terminated.`);
    if (decrement && this.desiredCapacity(name) <= minSize) {
      throw invalid(
        `Currently, desiredSize equals minSize (${minSize}). Terminating instance without replacement will ` +
          "violate group's min size constraint. Either set shouldDecrementDesiredCapacity flag to false or lower group's min size.",
      );
    }
    if (decrement) this.desired.set(name, this.desiredCapacity(name) - 1);
    this.dismiss(member, this.now());
  }

  /** The group's capacity provider, while a cluster has it. */
  providerOf(groupName: string) {
    for (const [name, settings] of this.ecs.providerSettings) {
      const isOwn = `/${settings.autoScalingGroupArn}`.endsWith(`/${groupName}`);
      if (isOwn && this.ecs.hasCapacityProvider(name)) return { name, ...settings };
    }
    return undefined;
  }

  protected setDesired({ name, minSize, maxSize }: Group, wanted: number): void {
    this.desired.set(name, Math.max(Math.min(wanted, maxSize), minSize));
  }

  protected isBusy({ id }: Member): boolean {
    const registered = this.ecs.instanceOf(id);
    return registered !== undefined && this.ecs.isBusy(registered.arn);
  }

  /** Moves a group toward its desired capacity, and its members through their lifecycle. */
  protected reconcile(group: Group, time: number): void {
    const { name } = group;
    if (!this.isOn && !this.deleting.has(name)) return;
    const counted = this.membersOf(name).filter(isCounted);
    const excess = counted.length - this.desiredCapacity(name);
    for (const member of counted) if (time - member.launchedAt >= PENDING_MS) member.state = 'InService';
    for (let count = excess; count < 0; count++) this.launch(group, time);
    if (excess > 0)
      for (const member of inOrderOfTermination(group, counted).slice(0, excess)) this.dismiss(member, time);

    for (const member of this.membersOf(name).filter(({ state }) => state === 'Terminating:Wait')) {
      if (!this.drain(member) || time - member.waitingSince >= MAX_DRAIN_MS) this.turnOff(member);
    }
    if (this.deleting.has(name) && this.membersOf(name).length === 0) {
      for (const record of [this.groups, this.desired, this.deleting]) record.delete(name);
    }
  }

  private launch(group: Group, time: number): void {
    this.isLaunching = true;
    try {
      this.join(group, this.launcher.launch(group), 'Pending', time);
    } finally {
      this.isLaunching = false;
    }
  }

  private join(group: Group, id: string, state: Member['state'], launchedAt: number): void {
    const { name: groupName, launch, protectedFromScaleIn: isProtected = false } = group;
    this.members.set(id, { id, groupName, launchedAt, source: launch?.source, state, isProtected });
  }

  private dismiss(member: Member, time: number): void {
    const provider = this.providerOf(member.groupName);
    this.launcher.warn?.(member.id);
    if (this.isOn && provider && provider.managedDraining !== 'DISABLED') {
      Object.assign(member, { state: 'Terminating:Wait', waitingSince: time });
      this.drain(member);
    } else {
      this.turnOff(member);
    }
  }

  /** Managed draining. Says whether the instance still has a task. */
  private drain({ id }: Member): boolean {
    const registered = this.ecs.instanceOf(id);
    if (!registered) return false;
    const { cluster, arn, status } = registered;
    if (status === 'ACTIVE')
      this.ecs.updateContainerInstancesState({ cluster, containerInstances: [arn], status: 'DRAINING' });
    return this.ecs.tasksOn(arn).some(({ lastStatus }) => lastStatus !== 'STOPPED');
  }

  private turnOff(member: Member): void {
    member.state = 'Terminating';
    if (!this.isOn) this.members.delete(member.id);
    this.launcher.terminate(member.id);
  }
}

/** The default termination policy takes outdated launch settings first. It knows nothing of tasks. */
function inOrderOfTermination(group: ScalingGroup, members: Member[]): Member[] {
  const isCurrent = ({ source }: Member) => JSON.stringify(source) === JSON.stringify(group.launch?.source);
  const exposed = members.filter(({ state, isProtected }) => state === 'InService' && !isProtected);
  return [...exposed.filter((member) => !isCurrent(member)), ...exposed.filter(isCurrent)];
}
