import type { CpuStatus } from './features/cpu/cpu';
import type { PoolRequest } from './features/pools/verbs';
import type { PoolStatus } from './features/pools/status';
import type { Amounts } from './quantities';

/*
 * What the agent is asked, and the one line of JSON that it answers with.
 * Users' scripts read the replies: add fields, but never rename or remove one.
 * Released readers refuse a value that an enum did not have, so a new meaning goes in a new optional field.
 * Times in replies are ISO 8601. Times in requests are epoch milliseconds.
 */

import type { GpuStatus } from './features/gpu/gpu';
import type { PartitionRequest, PartitionStatus } from './features/partitions/partitions';

export interface ReserveRequest {
  readonly verb: 'reserve';
  readonly name: string;
  /** MiB. Amounts are absolute, so 0 gives back whatever the name held. */
  readonly memory: number;
  /** ECS units. */
  readonly cpu: number;
  readonly forMs?: number;
  readonly untilIdle?: boolean;
  /** All or nothing: refuse, rather than wait for room. */
  readonly now?: boolean;
  readonly issuedAt?: number;
  readonly dryRun?: boolean;
}

export interface ReleaseRequest {
  readonly verb: 'release';
  readonly name: string;
  readonly issuedAt?: number;
  readonly dryRun?: boolean;
}

export interface RetireRequest {
  readonly verb: 'retire';
  /** How long tasks may run on, from now. Defaults to the spec's `drainTimeoutMs`. */
  readonly deadlineMs?: number;
  /** Keep the group's desired capacity, so that another instance is launched. */
  readonly replace?: boolean;
  readonly dryRun?: boolean;
}

export interface StatusRequest {
  readonly verb: 'status';
}

export type AgentRequest =
  ReserveRequest | ReleaseRequest | RetireRequest | StatusRequest | PoolRequest | PartitionRequest;

export type NodeState = 'ready' | 'degraded' | 'retiring';

export interface Figures {
  readonly memoryMiB: number;
  readonly cpuUnits: number;
}

export function toFigures({ memory, cpu }: Amounts): Figures {
  return { memoryMiB: memory, cpuUnits: cpu };
}

export function toAmounts({ memoryMiB, cpuUnits }: Figures): Amounts {
  return { memory: memoryMiB, cpu: cpuUnits };
}

export interface ReservationStatus {
  readonly name: string;
  readonly kind: 'standing' | 'live';
  /**
   * - `held`: all of it was seen held.
   * - `starting`: ECS has placed all of it, and some placeholder is not running yet.
   * - `waiting`: some of it is not placed; `detail` says why.
   * - `releasing`: it has ended, and some placeholder is not stopped yet.
   */
  readonly state: 'held' | 'starting' | 'waiting' | 'releasing';
  readonly wanted: Figures;
  /** More than `wanted` while a shrink has no room for its remainder. */
  readonly held: Figures;
  readonly placeholders: number;
  readonly issuedAt?: string;
  readonly expiresAt?: string;
  readonly untilIdle?: boolean;
  readonly detail?: string;
}

export interface Problem {
  /** Stable, for scripts, such as `placeholder-lost`. */
  readonly code: string;
  readonly message: string;
}

export interface RetirementStatus {
  readonly reason: string;
  readonly deadline: string;
  readonly replace: boolean;
  readonly phase: 'requested' | 'draining' | 'terminating';
}

/** Something that a status lacks, so that it fits Run Command's output. */
export interface Omission {
  /** Stable, for scripts, such as `cpus.holders`. docs/documents.md lists them. */
  readonly part: string;
  /** How many entries, or sentences. */
  readonly count: number;
}

const OMISSION_WORDS: Readonly<Record<string, string>> = {
  text: 'the ends of long messages',
  'cpus.holders': 'containers with a CPU class',
  'cpus.domains': 'NUMA nodes',
  'gpu.warnings': 'GPU warnings',
  'partition.foreignTasks': 'tasks from outside the partition',
  'pools.description': "pools' sources and progress",
  'pools.failed': 'failed pools',
  'reservations.detail': "reservations' details",
  'reservations.merged': "reservations' names",
};

export function omissionSentences({ omitted = [] }: NodeStatus): string[] {
  const parts = omitted.map(({ part, count }) => `${OMISSION_WORDS[part] ?? part} (${count})`);
  return parts.length > 0 ? [`Left out to fit Run Command's output: ${parts.join(', ')}.`] : [];
}

export interface NodeStatus {
  readonly capacity: string;
  readonly agent: { readonly version: string; readonly build: string };
  readonly state: NodeState;
  /** When the ECS agent last answered. Absent until the node has registered. */
  readonly observedAt?: string;
  readonly observedAgeMs?: number;
  /** What the machine has. */
  readonly host: Figures;
  /** The most that one live reservation could hold: the host less its standing reservations. */
  readonly reservable: Figures;
  /** Held now, standing and live together. */
  readonly reserved: Figures;
  /** Tasks other than placeholders and known daemons. */
  readonly tasks: number;
  /** Only live placeholders keep the instance from being scaled in. */
  readonly keptBusy: boolean;
  readonly reservations: readonly ReservationStatus[];
  readonly retirement?: RetirementStatus;
  /** With `enforceReservations`: the cap on all tasks' memory, and the lower one it is heading for. */
  readonly taskMemoryCap?: { readonly currentMiB: number; readonly targetMiB: number };
  /** On a node with CPU classes or system CPUs. */
  readonly cpus?: CpuStatus;
  /** On instances with NVIDIA GPUs. */
  readonly gpu?: GpuStatus;
  readonly problems: readonly Problem[];
  readonly pools?: readonly PoolStatus[];
  /** Absent while the node is in no partition. */
  readonly partition?: PartitionStatus;
  /** Absent while the status is whole. */
  readonly omitted?: readonly Omission[];
}

export interface Reply {
  /**
   * - `done`: the change has taken effect, or there was nothing to do. For `retire`: the node is draining.
   * - `waiting`: accepted and stored, but not complete. The node carries on by itself.
   * - `refused`: nothing changed.
   */
  readonly outcome: 'done' | 'waiting' | 'refused';
  /** One sentence for a person. */
  readonly message: string;
  readonly dryRun?: boolean;
  /** From `reserve` and `release`, unless nothing of the reservation remains. */
  readonly reservation?: ReservationStatus;
  /** From `retire`. */
  readonly retirement?: RetirementStatus;
  /** From `status`. */
  readonly status?: NodeStatus;
  /** From `pool`, unless nothing of the pool remains. */
  readonly pool?: PoolStatus;
  /** From `partition`, refusals included: the partition that the node is in, if any. */
  readonly partition?: PartitionStatus;
}

/** Both programs exit with these. The documents turn `waiting` into success. */
export const EXIT_CODES = { done: 0, refused: 1, usage: 2, waiting: 3 } as const;
