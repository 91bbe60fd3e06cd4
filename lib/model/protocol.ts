import type { ConvergenceStatus } from './convergence';
import type { LeavingStatus } from './leaving';
import type { Amounts } from './quantities';

/*
 * The one line of JSON that the agent answers with. Each feature adds its part in `features/index.ts`.
 * Users' scripts read the replies: add fields, but never rename or remove one.
 * Released readers refuse a value that an enum did not have, so a new meaning goes in a new optional field.
 * Times are ISO 8601.
 */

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
  /** The whole capacity has it, by `--persist`. */
  readonly persisted?: boolean;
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
  /** Tasks may run for as long as they need. The deadline is then in the year 9999. */
  readonly openEnded?: boolean;
  readonly replace: boolean;
  readonly phase: 'requested' | 'draining' | 'terminating';
}

/** Something that a status lacks, so that it fits Run Command's output. */
export interface Omission {
  /** Stable, for scripts, such as `reservations.detail`. docs/documents.md lists them. */
  readonly part: string;
  /** How many entries, or sentences. */
  readonly count: number;
}

export const CORE_OMISSIONS: Readonly<Record<string, string>> = {
  text: 'the ends of long messages',
  'reservations.detail': "reservations' details",
  'reservations.merged': "reservations' names",
  'convergence.lacks': 'what else it lacks of the stack',
};

/** What the instance fixed when it first registered with ECS, which later reservations need not match. */
export interface FixedRoom {
  readonly registeredMiB: number;
  /** What was added to `ECS_RESERVED_MEMORY` for standing and persisted reservations. */
  readonly settingMiB: number;
  /** The part of that which nothing needs any more. */
  readonly unusedMiB: number;
}

/** Times are milliseconds since the machine was powered on. */
export interface BootStepStatus {
  readonly name: string;
  readonly startMs: number;
  /** Absent while it runs, and if its end was not seen. */
  readonly endMs?: number;
  readonly outcome: 'running' | 'done' | 'failed';
  /** The node joins without waiting for it. */
  readonly background?: boolean;
  /** Why it failed. */
  readonly detail?: string;
}

/** The timeline of the node's present boot. */
export interface BootStatus {
  /** In the order in which they began. */
  readonly steps: readonly BootStepStatus[];
  /** Milliseconds from power-on until the node had joined. */
  readonly joinedMs?: number;
}

export interface CoreStatus {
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
  readonly fixedRoom?: FixedRoom;
  /** Tasks other than placeholders and known daemons. */
  readonly tasks: number;
  /** Whether placeholders that the node started, as for a live reservation, keep ECS from scaling it in. */
  readonly keptBusy: boolean;
  readonly reservations: readonly ReservationStatus[];
  readonly retirement?: RetirementStatus;
  /** Why the node would leave by itself, and what it waits for. */
  readonly leaving?: LeavingStatus;
  readonly convergence?: ConvergenceStatus;
  /** With `enforceReservations`: the cap on all tasks' memory, and the lower one it is heading for. */
  readonly taskMemoryCap?: { readonly currentMiB: number; readonly targetMiB: number };
  /** Absent if the boot was that of an agent which did not time it. */
  readonly boot?: BootStatus;
  readonly problems: readonly Problem[];
  /** Absent while the status is whole. */
  readonly omitted?: readonly Omission[];
}

export interface CoreReply<Status extends CoreStatus = CoreStatus> {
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
  /** From `apply`. */
  readonly convergence?: ConvergenceStatus;
  /** From `status`. */
  readonly status?: Status;
}

/** Both programs exit with these. The documents turn `waiting` into success. */
export const EXIT_CODES = { done: 0, refused: 1, usage: 2, waiting: 3 } as const;

/** In the refusal of every release's `upgrade`, by which the `apply` document knows to try again. */
export const UPGRADE_RUNNING = 'another upgrade is running';
