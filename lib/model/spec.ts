import type { StackVersion } from './convergence';
import type { LeavingSpec } from './leaving';
import { ATTRIBUTES } from './names';
import { type Amounts, MIN_MEMORY_MIB, totalOf } from './quantities';

export const SPEC_VERSION = 1;

/** `ECS_RESERVED_MEMORY` is a uint16: the ECS agent reads anything larger as 0. */
export const MAX_RESERVED_MEMORY_SETTING = 65_535;

export interface StandingReservation extends Amounts {
  readonly name: string;
}

export interface PlaceholderSpec {
  readonly image: string;
  readonly liveFamily: string;
  readonly standingFamily: string;
  /** The node registers as one that serves its image: with the port reserved, and for the DAEMON service that pulls it. */
  readonly served?: boolean;
}

/**
 * What the stack wants of a node. It travels in user data and in the `apply` document, and outlives agent upgrades,
 * so a field added within a version must be optional. Each feature adds its part in `features/index.ts`.
 */
export interface CoreSpec {
  readonly version: typeof SPEC_VERSION;
  readonly region: string;
  readonly cluster: string;
  readonly capacity: string;
  readonly logGroup: string;
  readonly reservations: readonly StandingReservation[];
  readonly placeholder: PlaceholderSpec;
  readonly startupTimeoutMs: number;
  readonly onStartupFailure: 'replace' | 'keep';
  /** How long a retiring node waits for its tasks, unless the request says otherwise. */
  readonly drainTimeoutMs: number;
  readonly enforceReservations: boolean;
  readonly stack?: StackVersion;
  /** The user's own, from the `attributes` prop. A new instance gets them from its ECS settings. */
  readonly attributes?: Readonly<Record<string, string>>;
  readonly leaving?: LeavingSpec;
  /** The folder in Parameter Store that holds the capacity's persisted changes. A new stack gets a new one. */
  readonly persistedPath?: string;
}

/** How standing reservations are shared between the two things that can hold them. */
export interface StandingHolders {
  /** MiB added to `ECS_RESERVED_MEMORY`. */
  readonly setting: number;
  /** The size of the DAEMON service's placeholder, where one is needed. */
  readonly daemon?: Amounts;
}

export function standingHolders(reservations: readonly Amounts[]): StandingHolders {
  const { memory, cpu } = totalOf(reservations);
  const setting = Math.min(memory, MAX_RESERVED_MEMORY_SETTING);
  if (cpu === 0 && memory === setting) return { setting };
  return { setting, daemon: { memory: Math.max(memory - setting, MIN_MEMORY_MIB), cpu } };
}

/**
 * The value of `hpc.standing`, which matches exactly one DAEMON service.
 * It encodes the size, so that a resized service matches only new nodes.
 */
function standingAttribute(daemon: Amounts, served = false): string {
  return `memory-${daemon.memory}_cpu-${daemon.cpu}${served ? '_served' : ''}`;
}

/** The value of `hpc.standing` on a node that holds that room with placeholders of its own. It matches no service. */
export const STANDING_TAKEN_OVER = 'taken-over';

/** The attributes that a node is launched with. The ECS agent sends them when it first registers. */
export function fixedAttributes(
  spec: Pick<CoreSpec, 'capacity' | 'reservations'> & { readonly placeholder?: Pick<PlaceholderSpec, 'served'> },
): Record<string, string> {
  const { daemon } = standingHolders(spec.reservations);
  return {
    [ATTRIBUTES.capacity]: spec.capacity,
    ...(daemon && { [ATTRIBUTES.standing]: standingAttribute(daemon, spec.placeholder?.served) }),
  };
}
