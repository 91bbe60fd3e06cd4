/* CPU placement, as the stack states it. Sets of ids are in the kernel's list form. */

/** Docker labels on a task's containers. */
export const CPU_LABELS = {
  /** The name of the container's class. */
  cpuClass: 'hpc.cpu-class',
  /** `true` on a container whose cpuset the agent must leave alone. */
  preserve: 'hpc.cpu-preserve',
} as const;

export const MAX_CPU_CLASSES = 32;

/** The standing reservation that keeps ECS from scheduling the system's CPUs. */
export const SYSTEM_CPUS_RESERVATION = 'system-cpus';

export type CoreKind = 'performance' | 'efficiency';

export type NearSpec =
  | { readonly kind: 'gpu' | 'efa' }
  /** Lower-case hexadecimal without `0x`. The class is a prefix of the device's six digits. */
  | { readonly kind: 'pci'; readonly vendor: string; readonly deviceClass?: string }
  | { readonly kind: 'pool' | 'class'; readonly name: string };

export interface CpuClassSpec {
  readonly name: string;
  /** The most important first. */
  readonly near?: readonly NearSpec[];
  readonly hideHyperthreads?: boolean;
  readonly spread?: boolean;
  readonly bindMemory?: boolean;
  readonly preferIsolated?: boolean;
  readonly preferKind?: CoreKind;
  readonly preferCpus?: string;
}

export interface SystemCpusSpec {
  /** How many CPUs the standing reservation holds. */
  readonly count: number;
  /** Which CPUs, where the stack names them. */
  readonly list?: string;
}

export interface CpuSpec {
  readonly system?: SystemCpusSpec;
  readonly classes: readonly CpuClassSpec[];
}
