import type { Lack } from '../../../lib/model/convergence';
import { diskOf, memoryOf, type PoolDefinition } from '../../../lib/model/features/pools/spec';
import type { ReservationStatus } from '../../../lib/model/protocol';
import { formatMemory, sum } from '../../../lib/model/quantities';
import { hasStackContent } from './desired';
import { NO_INSTANCE_STORE } from './disk';
import type { Version } from './ports';
import type { DesiredPool } from './schemas';
import { versionOf } from './versions';

/* Why a standing pool is not as the stack says. */

/** The failure of a change that the node gave up, and that says nothing against the stack. */
export const DRAINING = 'the instance is draining';

function poolLack(name: string, code: string, kind: Lack['kind'], what: string): Lack {
  return { code, kind, message: `pool "${name}" ${what}` };
}

export interface Obstacles {
  readonly versions: readonly Version[];
  /** MiB of its standing reservation that are held. */
  readonly standingHeld: number;
  readonly isRetiring: boolean;
  /** Whether its last failure is long enough ago. */
  readonly mayRetry: boolean;
  /** MiB that all its versions together could ever have. */
  readonly mostRoom: number;
  /** The same of the instance store, beside the other standing pools. Nothing without one. */
  readonly mostDisk?: number;
  /** Nothing until that has been looked at. */
  isInUse(version: Version): boolean | undefined;
  /** Why this many MiB for all its versions cannot be had beside the node's other holds. */
  misfit(memory: number): string | undefined;
  diskMisfit(disk: number): string | undefined;
  /** Why `hpc.pools` could not list the pool as the stack has it. */
  labelRefusal(): string | undefined;
}

const describeVersion = ({ source }: PoolDefinition) =>
  source?.version === undefined ? "the stack's version" : `version ${source.version}`;

/**
 * What keeps the node from replacing the pool with `wanted`.
 *
 * @param isResident whether it still has such a version, so that nothing needs loading
 */
export function obstacleTo(
  desired: DesiredPool,
  wanted: PoolDefinition,
  isResident: boolean,
  facts: Obstacles,
): Lack | undefined {
  const { name, current, next, failure } = desired;
  const lack = (code: string, kind: Lack['kind'], why: string) =>
    poolLack(name, code, kind, `lacks ${describeVersion(wanted)}: ${why}`);
  const old = versionOf(current, facts.versions);
  if (old && !old.definition.source && facts.isInUse(old) !== false) {
    const why = 'running tasks share what they wrote to the old one; it is replaced once none of them uses it';
    return lack('pool-in-use', facts.isInUse(old) ? 'blocked' : 'working', why);
  }
  if (isResident || versionOf(next, facts.versions)) return undefined;

  if (facts.isRetiring || (failure === DRAINING && !facts.mayRetry)) return lack('pool-draining', 'blocked', DRAINING);
  if (failure !== undefined && !facts.mayRetry) {
    return lack('pool-load-failed', 'failed', `${failure}; mend that, and deploy or run \`ecs-hpc apply\``);
  }
  const noDisk = diskTooSmall(name, wanted, facts);
  if (noDisk) return noDisk;
  // The old one is never given up first, even if unused: a load that then failed would leave the node with neither.
  const [sizeOf, most] = wanted.instanceStore ? [diskOf, facts.mostDisk ?? 0] : [memoryOf, facts.mostRoom];
  const both = sum([old?.definition ?? [], wanted].flat().map(sizeOf));
  const isBesideOld = both > wanted.size;
  if (isBesideOld && both > most) {
    const room = `the old and the new take ${formatMemory(both)}, and the node can give them ${formatMemory(most)}`;
    return lack('pool-versions-too-large', 'fixed', `${room}; only a new instance gets it, so retire this one`);
  }
  const unheld = obstacleToSize(name, wanted, facts);
  if (unheld) return unheld;
  const misfit = isBesideOld && (wanted.instanceStore ? facts.diskMisfit(both) : facts.misfit(both));
  if (misfit) return lack('pool-no-room', 'blocked', `to hold the old and the new at once, ${misfit}`);
  const refusal = facts.labelRefusal();
  return refusal === undefined ? undefined : lack('pool-limit', 'blocked', refusal);
}

function diskTooSmall(name: string, { size, instanceStore }: PoolDefinition, { mostDisk }: Obstacles) {
  if (!instanceStore || size <= (mostDisk ?? 0)) return undefined;
  const why =
    mostDisk === undefined
      ? `${NO_INSTANCE_STORE}; only a new instance gets it`
      : `this node has ${formatMemory(mostDisk)} for it; lower its size, or use a type with larger disks`;
  return poolLack(name, 'pool-no-disk', 'fixed', `needs ${formatMemory(size)} of an instance store, and ${why}`);
}

/** What keeps the node from having one version of this size. */
export function obstacleToSize(name: string, definition: PoolDefinition, facts: Obstacles): Lack | undefined {
  const { size, instanceStore } = definition;
  const noRoom = (what: string) => poolLack(name, 'pool-no-room', 'blocked', what);
  // The reservation has a lack of its own, which says whether it needs only time.
  if (!instanceStore)
    return facts.standingHeld < size ? noRoom(`waits until its ${formatMemory(size)} are held`) : undefined;
  const misfit = facts.diskMisfit(size);
  return diskTooSmall(name, definition, facts) ?? (misfit ? noRoom(`waits, since ${misfit}`) : undefined);
}

/** What tasks wrote to a pool says nothing of a new instance. A source that is too large does. */
export function shrinkFailed({ name, current, failure }: DesiredPool, size: number): Lack {
  const what = `lacks its size of ${formatMemory(size)}: ${failure}`;
  return poolLack(name, 'pool-resize-failed', current?.definition.source ? 'failed' : 'blocked', what);
}

export interface Progress {
  readonly desired: DesiredPool;
  readonly wanted: PoolDefinition;
  readonly versions: readonly Version[];
  /** Its claim, if passes alone will bring that no further. */
  readonly settled?: ReservationStatus;
  /** Why it gets no disk, unless that needs only time. */
  readonly diskWait?: string;
  /** Whether versions are giving back memory, or kept ones still can. */
  readonly isMakingRoom: boolean;
  /** Why one of its steps keeps failing. */
  readonly error?: string;
}

/** For a pool with nothing in its way but time and room. */
export function progressLack(progress: Progress): Lack | undefined {
  const { desired, wanted, versions, settled, diskWait, isMakingRoom, error } = progress;
  const { name, current, next } = desired;
  const hasContent = hasStackContent(desired, wanted);
  const version = versionOf(hasContent ? current : next, versions);
  if (hasContent && version?.served && version.definition.size === wanted.size) return undefined;

  const lack = (code: string, kind: Lack['kind'], why: string) => {
    const what = hasContent && version?.served ? `its size of ${formatMemory(wanted.size)}` : describeVersion(wanted);
    return poolLack(name, code, kind, `lacks ${what}: ${why}`);
  };
  if (error) return lack('pool-stuck', 'blocked', error);
  if (diskWait) return lack('pool-no-room', 'blocked', diskWait);
  if (version?.phase !== 'loading' && settled?.state === 'waiting' && !isMakingRoom) {
    const needs = `it needs ${formatMemory(settled.wanted.memoryMiB)} more until the old one is free`;
    return lack('pool-no-room', 'blocked', `${needs}, and ${settled.detail ?? 'that is not held'}`);
  }
  return lack('pool-loading', 'working', 'that is under way');
}
