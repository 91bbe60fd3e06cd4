import type { CpuDevice } from './cpu-device';

/** The kinds of core in a hybrid processor. */
export enum CpuCoreType {
  /** The fast cores. Where all cores are alike, all are of this type. */
  PERFORMANCE = 'PERFORMANCE',

  /** The slower cores that use less power. */
  EFFICIENCY = 'EFFICIENCY',
}

/**
 * What the containers of a CPU class need, beyond cores of their own.
 *
 * Each is a preference: where it cannot be met the container runs anyway, and `ecs-hpc status` gives the reason.
 */
export interface CpuClassOptions {
  /**
   * What to share a NUMA node with, the most important first.
   *
   * @default - any node that has room
   */
  readonly near?: CpuDevice[];

  /**
   * Whether to run on one thread of each core and keep the other idle.
   *
   * The idle threads count towards the container's `cpu`: 4096 holds two cores with two threads, and runs on two CPUs.
   *
   * @default false
   */
  readonly hideHyperthreads?: boolean;

  /**
   * Whether to take cores evenly from all NUMA nodes, for memory bandwidth. With `near`, from the nodes that are near.
   *
   * @default false
   */
  readonly spreadAcrossNumaNodes?: boolean;

  /**
   * Whether to allow memory only from the NUMA nodes of the container's cores.
   *
   * The kernel then kills the container when those nodes are full, however much the others have free.
   *
   * @default false
   */
  readonly bindMemory?: boolean;

  /**
   * Whether to prefer the CPUs that the kernel's `isolcpus` parameter isolates. It outranks every other preference.
   *
   * The kernel balances no load on those, so a job with several threads must pin each itself.
   *
   * @default false
   */
  readonly preferIsolatedCpus?: boolean;

  /**
   * The kind of core to prefer.
   *
   * @default - any kind
   */
  readonly preferCoreType?: CpuCoreType;

  /**
   * CPUs to prefer, such as `8-15`, widened to whole cores. Classes without a list keep off them while others are free.
   *
   * The same ids are other hardware on another instance type, so this causes a warning. Prefer the other options.
   *
   * @default - the agent chooses
   */
  readonly preferCpus?: string;
}
