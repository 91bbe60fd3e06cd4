import type { CoreStatus, Problem } from '../../../lib/model/protocol';
import type { Amounts, Resource } from '../../../lib/model/quantities';
import type { Group } from '../../platform/aws/group';
import type { BootRecord } from '../../platform/boot-record';
import type { Clock } from '../../platform/clock';
import type { Log } from '../../platform/log';
import type { Followed } from '../convergence/followed';
import type { Roll } from '../leaving/budget-plan';
import type { MembershipRecord } from '../membership/record';
import type { PersistedPort } from '../persisted/parameter-store';
import type { Store } from '../state/store';

/* Everything that the reconcilers know of the world. `daemon.ts` wires it to the machine and to AWS. */

export interface LocalTask {
  readonly arn: string;
  readonly family: string;
  /** ECS gives a task's room away as soon as it is `stopping`. */
  readonly phase: 'pending' | 'running' | 'stopping' | 'stopped';
  readonly containerIds: readonly string[];
}

/** What the ECS agent on this machine reports. */
export interface EcsAgentReport {
  readonly containerInstance: string;
  readonly tasks: readonly LocalTask[];
}

export interface Observation extends EcsAgentReport {
  readonly at: number;
}

/** What one placeholder holds, and for which reservation. */
export interface SliceLabel {
  readonly name: string;
  readonly resource: Resource;
  readonly size: number;
}

export interface DescribedPlaceholder extends SliceLabel {
  readonly arn: string;
  readonly stopping: boolean;
}

/** One read of a container instance. */
export interface InstanceLoad {
  readonly isDraining: boolean;
  /** Running and pending, of any kind. */
  readonly tasks: number;
}

export interface Ecs {
  /** The task's ARN, or nothing if the instance has no room. After an error the task may or may not exist. */
  startPlaceholder(containerInstance: string, label: SliceLabel): Promise<string | undefined>;
  stopPlaceholder(arn: string): Promise<'stopped' | 'denied'>;
  /** Leaves out the tasks that ECS's reads do not show yet. */
  describePlaceholders(arns: readonly string[]): Promise<DescribedPlaceholder[]>;
  /** Whether each task belongs to a DAEMON service. Leaves out the tasks that ECS's reads do not show yet. */
  findDaemonServiceTasks(arns: readonly string[]): Promise<Map<string, boolean>>;
  isDraining(containerInstance: string): Promise<boolean>;
  describeLoad(containerInstance: string): Promise<InstanceLoad>;
  /** Costs a read for each hundred of the capacity's instances, and two more. */
  callRoll(): Promise<Roll>;
  /** How many of them are in that state, up to a hundred, in one read. */
  countUpToPage(which: 'waiting' | 'draining'): Promise<number>;
  drain(containerInstance: string): Promise<void>;
  activate(containerInstance: string): Promise<void>;
  putAttributes(containerInstance: string, attributes: Readonly<Record<string, string>>): Promise<void>;
  deleteAttributes(containerInstance: string, names: readonly string[]): Promise<void>;
}

export interface Instance {
  readonly group: Pick<Group, 'describe' | 'lifecycle' | 'terminateInstance'>;
  /** Whether a Spot interruption or Auto Scaling is about to take the instance. It costs no API call. */
  isLeaving(): Promise<boolean>;
  /** Whether it is in a warm pool, and so not meant to register yet. */
  isWarmed(): Promise<boolean>;
  terminate(options: { readonly replace: boolean }): Promise<void>;
}

export interface Containers {
  ensurePlaceholderImage(): Promise<void>;
  /** The running containers that ECS started, each as a task. */
  tasks(): Promise<LocalTask[]>;
  stop(containerIds: readonly string[]): Promise<void>;
}

export interface TaskMemory {
  readonly capMiB: number;
  /** Without inactive page cache, which the kernel drops under a lower cap at no harm to a task. */
  readonly useMiB: number;
}

export interface TaskCgroup {
  /** Nothing until the ECS agent has made the cgroup. */
  read(): TaskMemory | undefined;
  setCap(mib: number): void;
}

/** Fixed for as long as the daemon runs. */
export interface NodeFacts extends Followed {
  /** MiB of `ECS_RESERVED_MEMORY` that the first boot added for persisted changes, by the name of their claim. */
  readonly heldAtBoot: Readonly<Record<string, number>>;
  /** How many of ECS's ten attributes neither the user's settings nor the spec take. */
  readonly spareAttributes: number;
  readonly agent: CoreStatus['agent'];
  readonly bootId: string;
  readonly hostSize: Amounts;
  /** What ECS was told that the instance has. */
  readonly registered: Amounts;
  /** In a warm pool the ECS agent registers only when the instance goes into service. */
  readonly mayWaitInWarmPool: boolean;
  /** Whether ECS had been allowed to start before this daemon did. */
  readonly gateWasOpen: boolean;
}

export interface NodeContext extends NodeFacts, Clock {
  readonly store: Store;
  readonly membershipRecord: BootRecord<MembershipRecord>;
  readonly ecs: Ecs;
  readonly instance: Instance;
  /** Absent where the spec has no folder for persisted changes. */
  readonly persisted?: PersistedPort;
  readonly containers: Containers;
  readonly taskCgroup: TaskCgroup;
  readonly log: Log;
  readonly damagedFiles: { readonly problems: readonly Problem[] };
  /** Of the stopped tasks, it has only those whose ARN is in `followed`. */
  introspect(followed: ReadonlySet<string>): Promise<EcsAgentReport>;
  /** From 0 to 1. It spreads retries, so that a fleet does not come back all at once. */
  random(): number;
}
