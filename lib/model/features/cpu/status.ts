/* CPU placement, as a node reports it. Sets of ids are in the kernel's list form. */

/** The part of one NUMA node that lies in one socket. */
export interface CpuDomainStatus {
  readonly socket: number;
  readonly node: number;
  readonly cpus: string;
  /** The lowest CPU of each core. */
  readonly cores: string;
  /** PCI addresses. */
  readonly gpus: readonly string[];
}

/** A container that has a class. */
export interface CpuHolderStatus {
  /** The task's id. */
  readonly task: string;
  readonly container: string;
  readonly cpuClass: string;
  /** Whether it has cores of its own. If not it runs on the shared CPUs, and `unmet` says why. */
  readonly dedicated: boolean;
  /** What Docker last reported or accepted, for a dedicated container. Empty until it is pinned. */
  readonly cpus?: string;
  /** The NUMA nodes that its memory is bound to. */
  readonly mems?: string;
  readonly unmet?: readonly string[];
}

export interface CpuStatus {
  readonly domains: readonly CpuDomainStatus[];
  readonly system: string;
  /** Held by containers with a class, hidden hyperthreads included. */
  readonly dedicated: string;
  readonly shared: string;
  readonly sharedContainers: number;
  /** Those with something unmet come first. */
  readonly holders: readonly CpuHolderStatus[];
  /** How many holders were left out to keep the reply within Run Command's limit. */
  readonly omittedHolders: number;
  /** What could not be met for the node as a whole. */
  readonly unmet: readonly string[];
}

/** One sentence for each thing that could not be met. */
export function unmetSentences({ unmet, holders }: CpuStatus): string[] {
  return [
    ...unmet,
    ...holders.flatMap(({ task, container, cpuClass, unmet = [] }) =>
      unmet.map((reason) => `${container} of task ${task} (CPU class ${cpuClass}): ${reason}`),
    ),
  ];
}
