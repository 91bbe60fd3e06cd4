import type { Lack } from '../../../lib/model/convergence';
import { describeContent } from '../../../lib/model/features/pools/source';
import { type PoolDefinition, storageOf } from '../../../lib/model/features/pools/spec';
import { type LoadProgress, type PoolStatus, toMiB } from '../../../lib/model/features/pools/status';
import type { ReservationStatus } from '../../../lib/model/protocol';
import { formatDuration, formatMemory, formatTime, sum } from '../../../lib/model/quantities';
import { isRefreshed } from './desired';
import { claimedDisk } from './disk';
import { earlierVersions } from './kept';
import type { Version } from './ports';
import type { DesiredPool } from './schemas';
import { isRetired, offeredVersion, versionOf } from './versions';

export interface PoolFacts {
  readonly desired: DesiredPool;
  readonly versions: readonly Version[];
  readonly standing?: PoolDefinition;
  /** MiB of its standing reservation that are held. */
  readonly standingHeld: number;
  readonly lack?: Lack;
  readonly keepUnusedMs: number;
  readonly reservation?: ReservationStatus;
  readonly usedBytes?: number;
  /** MiB in use and not held. */
  readonly unreserved?: number;
  /** Why it gets no disk. */
  readonly diskWait?: string;
  /** Why one of its steps keeps failing. */
  readonly error?: string;
  /** These two are by version id. */
  readonly users: ReadonlyMap<string, number>;
  readonly progress: ReadonlyMap<string, LoadProgress | undefined>;
}

/** Nothing for a pool that is deleted and has given everything back. */
export function poolStatus(facts: PoolFacts): PoolStatus | undefined {
  const { desired, versions, standing, reservation, usedBytes, unreserved } = facts;
  const state = stateOf(facts);
  if (!state) return undefined;
  const offered = offeredVersion(versions, desired);
  const usedMiB = usedBytes === undefined ? undefined : toMiB(usedBytes);
  const definition = (offered ?? desired.next ?? desired.current)?.definition;
  const { size, source, ipcNamespace } = definition ?? {};
  const kept = earlierVersions(desired, versions).map(({ version }) => version.definition);
  const retired = versions.filter(isRetired);
  const retiredUsers = sum(retired.map(({ id }) => facts.users.get(id) ?? 0));
  const loading = versions.find(({ phase }) => phase === 'loading');
  const previous = versions.find(({ offeredByLabel }) => offeredByLabel)?.definition.source?.version;
  const unused = `no task has used it for ${formatDuration(facts.keepUnusedMs)}`;
  const isRemoved = desired.stack?.removed === true;
  const refreshed = standing !== undefined && isRefreshed(desired);
  return {
    name: desired.name,
    kind: standing || isRemoved ? 'standing' : 'live',
    state,
    mountable: offered?.published ?? false,
    sizeMiB: size,
    source: source && describeContent(source),
    sourceVersion: source?.version,
    previousVersion: previous,
    refreshed: refreshed || undefined,
    removed: isRemoved || undefined,
    writable: size === undefined ? undefined : !source,
    ipcNamespace,
    storage: definition && storageOf(definition),
    keptVersions:
      kept.length > 0 ? kept.map((each) => ({ sourceVersion: each.source?.version, sizeMiB: each.size })) : undefined,
    diskMiB: claimedDisk(versions) || undefined,
    usedMiB,
    replacedFiles: offered?.replacedFiles,
    reservedMiB: facts.standingHeld + (reservation?.held.memoryMiB ?? 0),
    unreservedMiB: unreserved,
    retiredVersions: retired.length,
    retiredUsers,
    discarding: retired.some(({ served }) => !served) || undefined,
    progress: loading && facts.progress.get(loading.id),
    issuedAt: desired.issuedAt > 0 ? formatTime(desired.issuedAt) : undefined,
    failure: desired.failure,
    detail:
      [
        facts.error,
        facts.diskWait,
        unreserved && describeUnreserved(unreserved),
        isRemoved && offered && `the stack no longer has it, so it goes once ${unused}`,
        previous && `version ${previous} stays until ${unused}`,
        offered && refreshed && displacedLabel(standing, offered.definition, previous),
        standing && !definition?.instanceStore && unheldFiles(standing, usedMiB),
        state === 'waiting' ? awaitedMemory(reservation) : pinnedMemory(retired, retiredUsers),
        reservation?.state === 'releasing' && reservation.detail,
      ]
        .filter(Boolean)
        .join('; ') || undefined,
  };
}

function stateOf({
  desired,
  versions,
  reservation,
  error,
  unreserved,
  lack,
  diskWait,
}: PoolFacts): PoolStatus['state'] | undefined {
  const target = desired.next ?? desired.current;
  if (!target) {
    if (lack) return lack.kind === 'failed' ? 'failed' : 'waiting';
    if (versions.length > 0 || reservation) return 'deleting';
    return desired.failure === undefined ? undefined : 'failed';
  }
  const version = versionOf(target, versions);
  if (!version) return error || diskWait || (reservation && reservation.state !== 'held') ? 'waiting' : 'loading';
  // A kept version is withheld too, until the pass that publishes it.
  const isWithheld = version.withheld && !desired.next;
  if (version.phase === 'loaded' && (unreserved || isWithheld)) return 'waiting';
  if (!version.published) return 'loading';
  return version.definition.size === target.definition.size && !version.resizing ? 'ready' : 'waiting';
}

export const describeUnreserved = (mib: number) =>
  `${formatMemory(mib)} of it is in use and not held, so no new task gets it until that is held`;

function unheldFiles({ size }: PoolDefinition, usedMiB = 0): string | undefined {
  if (usedMiB <= size) return undefined;
  return `its many files take ${formatMemory(usedMiB - size)} more than stands reserved; raise its size in the stack`;
}

/** The stack's task definitions insist on the spec's label by default, and no constraint keeps them away. */
export function displacedLabel(
  standing: PoolDefinition | undefined,
  offered: PoolDefinition,
  previous?: string,
): string | undefined {
  const label = standing?.source?.version;
  if (label === undefined || label === offered.source?.version) return undefined;
  return `so tasks that insist on version ${label} fail to start here${label === previous ? ' after that' : ''}; deploy the new version, or mount with requireVersion: false`;
}

function awaitedMemory(reservation: ReservationStatus | undefined): string | undefined {
  if (!reservation) return undefined;
  const { held, wanted, detail } = reservation;
  return `with ${formatMemory(held.memoryMiB)} of ${formatMemory(wanted.memoryMiB)} reserved${detail ? `: ${detail}` : ''}`;
}

function pinnedMemory(retired: readonly Version[], users: number): string | undefined {
  if (users === 0) return undefined;
  const size = formatMemory(sum(retired.map(({ definition }) => definition.size)));
  return `${size} stays reserved for ${users === 1 ? 'the container' : `the ${users} containers`} still using what it held`;
}
