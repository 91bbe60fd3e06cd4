/* How far a running node has followed its stack. */

/** What EC2 gives an instance once, at its launch. A node that differs in any of these is outdated. */
export interface LaunchSpec {
  /** The id of the machine image, where the stack knows it. */
  readonly image?: string;
  readonly instanceTypes?: readonly string[];
  /** A hash of the user's own part of the user data, and of the ECS settings that come from props. */
  readonly userData?: string;
  /** A hash of the rest: volumes, network, CPU options, purchase and so on. */
  readonly settings?: string;
}

/** Which version of the stack a spec comes from. */
export interface StackVersion {
  /** Opaque text that changes with anything in the spec, the launch settings included. */
  readonly revision: string;
  readonly launch: LaunchSpec;
}

/** Something that the stack says, and that the node does not have. */
export interface Lack {
  /** Stable, for scripts, such as `pool-loading`. */
  readonly code: string;
  /** What it lacks, why, and what an operator can do. */
  readonly message: string;
  /**
   * - `working`: the node is getting it, and needs only time.
   * - `blocked`: it waits for something that may never come, such as room.
   * - `failed`: it was tried. The node keeps what it had, and a new instance would fail in the same way.
   * - `fixed`: only a new instance can have it.
   */
  readonly kind: 'working' | 'blocked' | 'failed' | 'fixed';
  /** It comes from a persisted change, so a replacement gets it though the launch template is the same. */
  readonly persisted?: boolean;
}

export type ConvergenceState = 'current' | 'converging' | 'outdated';

export interface ConvergenceStatus {
  /** Against the newest spec that has reached the node. Only `revision` tells whether that is the stack's. */
  readonly state: ConvergenceState;
  /** The `revisionDigest` of that spec. Absent if it came from a stack that had no revisions. */
  readonly revision?: string;
  /** The node was launched before specs recorded their user data, so a change to that may have gone unseen. */
  readonly launchUnknown?: boolean;
  readonly lacks: readonly Lack[];
}

export function convergenceStateOf(lacks: readonly Lack[]): ConvergenceState {
  if (lacks.some(({ kind }) => kind === 'fixed')) return 'outdated';
  return lacks.length > 0 ? 'converging' : 'current';
}

/** Twelve hexadecimal digits, from FNV-1a. A revision may be too long for an attribute. */
export function revisionDigest(revision: string): string {
  let hash = 0xcbf29ce484222325n;
  for (const byte of new TextEncoder().encode(revision))
    hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return BigInt.asUintN(48, hash ^ (hash >> 48n))
    .toString(16)
    .padStart(12, '0');
}

/** What `hpc.stack` says, so that a whole fleet can be judged without Run Command. */
export interface ConvergenceSummary extends Omit<ConvergenceStatus, 'lacks'> {
  readonly build: string;
  /** The codes of the first few lacks. */
  readonly codes: readonly string[];
}

const NO_REVISION = 'none';
const LAUNCH_UNKNOWN = 'launch-unknown';
/** Keeps the value within ECS's 128 characters. */
const MAX_CODES = 2;

/** Such as `outdated:1f0c2a9be47d:5be01c77a2d3:image`: the state, the revision, the agent's build and the reasons. */
export function convergenceAttribute(
  { state, revision, launchUnknown, lacks }: ConvergenceStatus,
  build: string,
): string {
  const codes = [...new Set(lacks.map(({ code }) => code))].slice(0, MAX_CODES);
  return [state, revision ?? NO_REVISION, build, ...codes, ...(launchUnknown ? [LAUNCH_UNKNOWN] : [])].join(':');
}

/** A later release may write a state that this one does not know. */
export function parseConvergenceAttribute(value: string): ConvergenceSummary | undefined {
  const [state, revision, build, ...words] = value.split(':');
  if (!state || !revision || !build) return undefined;
  return {
    state: state as ConvergenceState,
    revision: revision === NO_REVISION ? undefined : revision,
    build,
    launchUnknown: words.includes(LAUNCH_UNKNOWN) || undefined,
    codes: words.filter((word) => word !== LAUNCH_UNKNOWN),
  };
}
