import type * as ec2 from 'aws-cdk-lib/aws-ec2';
import type * as ecs from 'aws-cdk-lib/aws-ecs';
import type * as logs from 'aws-cdk-lib/aws-logs';
import type { Duration, Size } from 'aws-cdk-lib/core';
import type { SystemCpus } from '../features/cpu/system-cpus';
import type { GpuOptions } from '../features/gpu/gpu-options';
import type { HardwareOptions } from '../features/hardware/hardware-options';
import type { LivePoolOptions } from '../features/pools/pool-options';
import type { LogGroupOptions } from '../logs/log-group-options';

/** Memory and CPU that the ECS scheduler must leave alone on every instance. Give either or both. */
export interface Reservation {
  /**
   * The memory to keep from tasks: a whole number of MiB, 6 or more.
   *
   * @default - no memory is reserved
   */
  readonly memory?: Size;

  /**
   * The CPU to keep from tasks, in ECS units (1024 to a vCPU): 128 or more.
   *
   * @default - no CPU is reserved
   */
  readonly cpu?: number;
}

/** What becomes of an instance that is not ready within `startupTimeout`. */
export enum StartupFailureAction {
  /** Terminate it, so that Auto Scaling launches another. */
  REPLACE = 'REPLACE',

  /** Leave it running, to be looked into. It is billed until you terminate it. */
  KEEP = 'KEEP',
}

/** What an instance type has, as `aws ec2 describe-instance-types` reports it. */
export interface InstanceTypeFigures {
  /** The entry of `instanceTypes` that these figures describe. */
  readonly instanceType: ec2.InstanceType;

  /** The advertised memory, before the kernel takes its share. */
  readonly memory: Size;

  /** The number of vCPUs. */
  readonly vCpuCount: number;

  /**
   * The processor's architecture. Required if the type is a token, or is named like `p6e-gb200.36xlarge`.
   *
   * @default - inferred from the type's name
   */
  readonly architecture?: ec2.InstanceArchitecture;

  /**
   * The number of NVIDIA GPUs. A fraction of a GPU counts as one.
   *
   * @default 0
   */
  readonly gpuCount?: number;

  /**
   * The number of Inferentia or Trainium devices.
   *
   * @default 0
   */
  readonly neuronDeviceCount?: number;

  /**
   * The threads of each core, before `hyperthreading` applies.
   *
   * @default - 1 on arm64, otherwise 2
   */
  readonly threadsPerCore?: number;

  /**
   * The most EFA interfaces that the type takes. Required with `efa`.
   *
   * @default - unknown
   */
  readonly efaInterfaceCount?: number;

  /**
   * The number of network cards.
   *
   * @default - one for each EFA interface
   */
  readonly networkCardCount?: number;
}

/**
 * The settings that `NodeAgent` and `HpcCapacity` share.
 *
 * A deploy gives running instances every change that disturbs no task. An instance that differs in what is fixed at
 * launch, such as its image, hardware or user data, is outdated, and is replaced once it is idle.
 */
export interface NodeAgentOptions extends HardwareOptions, LogGroupOptions {
  /** The cluster that the instances join. */
  readonly cluster: ecs.ICluster;

  /** Every type that the group can launch. Reservations must fit the smallest. */
  readonly instanceTypes: ec2.InstanceType[];

  /**
   * Figures for the types that the library does not know: new ones, and tokens.
   *
   * They take precedence over the library's table.
   *
   * @default - every type is looked up in the library's table
   */
  readonly instanceTypeFigures?: InstanceTypeFigures[];

  /**
   * What operators call these instances, as in `ecs-hpc --capacity NAME`. Unique within the cluster.
   *
   * Up to 40 letters, digits, `-`, `_` and `.`, starting with a letter or digit. Permissions follow
   * the name, so retire the instances before changing it. In a stack whose name starts with `aws`, `ecs` or
   * `fargate`, it also names an `HpcCapacity`'s provider, which cannot be renamed: there, add a new capacity instead.
   *
   * @default - the construct's id, in lower case
   */
  readonly capacityName?: string;

  /**
   * Standing reservations by name: at most 32, named by the same rules as a capacity.
   *
   * @default - tasks may use the whole instance
   */
  readonly reservations?: Record<string, Reservation>;

  /**
   * Cores that no task runs on, such as `SystemCpus.count(2)`.
   *
   * They are also kept from the scheduler, by a standing reservation named `system-cpus`.
   * The system's own processes are not confined to them.
   *
   * @default - tasks may run on every core
   */
  readonly systemCpus?: SystemCpus;

  /**
   * Whether to cap the memory of all tasks together, so that tasks with only soft limits cannot grow
   * into reserved memory. Tasks that reach the cap may be killed by the kernel.
   *
   * @default false
   */
  readonly enforceReservations?: boolean;

  /**
   * How instances wait for their NVIDIA GPUs at boot, and what they do when one fails.
   *
   * @default - an instance joins only with all the GPUs of its type, and retires when one fails
   */
  readonly gpu?: GpuOptions;

  /**
   * The URI of the image that placeholder tasks run.
   *
   * Its own command must sleep until SIGTERM, as an unprivileged user on a read-only file system.
   * Placeholders have no execution role: for a private repository, grant the instance role the pull.
   *
   * @default - an image that each instance builds at boot, with no registry
   */
  readonly placeholderImage?: string;

  /**
   * How long an instance may take to become ready on each boot: whole seconds, up to 12 hours.
   *
   * @default Duration.minutes(15)
   */
  readonly startupTimeout?: Duration;

  /**
   * What to do with an instance that is not ready in time, once the cause is in the log group.
   *
   * @default StartupFailureAction.REPLACE
   */
  readonly onStartupFailure?: StartupFailureAction;

  /**
   * How long a retiring instance waits for its tasks to end: whole seconds, up to 365 days.
   *
   * @default Duration.hours(48)
   */
  readonly drainTimeout?: Duration;

  /**
   * Whether a deploy sends the agent and its settings to running instances, by a State Manager association.
   *
   * Without it, a deploy reaches new instances only, until an operator runs `ecs-hpc apply`.
   *
   * @default true
   */
  readonly updateRunningInstances?: boolean;

  /**
   * How long a deploy waits for an instance that is still working on a change, such as loading a pool: whole
   * seconds, up to 2 hours. After that the instance carries on, and so does the deploy.
   *
   * Instances take a change a third at a time. A deploy waits for them only if a task of this app mounts a standing
   * pool or a file system, if a DAEMON service holds standing reservations, or if this is set.
   *
   * @default - `startupTimeout`, up to 2 hours
   */
  readonly instanceUpdateTimeout?: Duration;

  /**
   * Whether an instance leaves after `idleTimeout`, and lowers the group's desired capacity as it does.
   *
   * ECS cannot scale in an instance that holds a placeholder task, so without this such an instance stays.
   *
   * @default - true if `idleTimeout` is set, or for an `HpcCapacity` whose `targetCapacityPercent` is 100
   */
  readonly terminateIdleInstances?: boolean;

  /**
   * How long an instance may have no task but placeholders and daemons before it leaves: whole seconds, up to 365 days.
   *
   * The group's minimum keeps an instance, and so does a reservation, pool or loan that was made on that instance.
   *
   * @default - 15 minutes, where `terminateIdleInstances` is on
   */
  readonly idleTimeout?: Duration;

  /**
   * The share of the group that may be out of service at once for a software fault or for being outdated, from 1
   * to 100. One instance always may. It does not bound `ecs-hpc retire`, or a GPU's own certain failure.
   *
   * @default 20
   */
  readonly maxUnavailablePercent?: number;

  /**
   * Where the boot and agent logs go, in one stream for each instance.
   *
   * @default - a new log group
   */
  readonly logGroup?: logs.ILogGroup;

  /**
   * Whether the stack has an output with the name of each SSM document. `ecs-hpc` does not need them.
   *
   * @default true
   */
  readonly createOutputs?: boolean;

  /**
   * Settings for the ECS agent, such as `ECS_CONTAINER_STOP_TIMEOUT`. They are readable in the user data.
   *
   * @default - none
   */
  readonly ecsConfig?: Record<string, string>;

  /**
   * Custom attributes for placement constraints. ECS allows an instance ten, the agent's own included.
   *
   * @default - none
   */
  readonly attributes?: Record<string, string>;

  /**
   * Lets operators create pools on running instances, and says what those may be loaded from.
   *
   * @default - as `{}` on a capacity with a standing pool; otherwise the instances have no pools
   */
  readonly livePools?: LivePoolOptions;

  /**
   * Dedicates the instances to a partition: only job profiles with this `partition` are sent here.
   *
   * An `HpcCapacity` then scales from and to zero, and its resources have the cost tag `hpc.partition`.
   *
   * @default - the instances are shared
   */
  readonly partition?: string;

  /**
   * Lets operators lend running instances to partitions, with `ecs-hpc partition assign`.
   *
   * Every job profile on the capacity then carries a placement constraint, which can keep ECS from scaling out.
   *
   * @default false
   */
  readonly lendToPartitions?: boolean;
}
