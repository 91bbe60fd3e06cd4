import { verbNamed } from './catalog';
import { claimName } from './claims';
import { revisionDigest } from './convergence';
import {
  folderOf,
  PERSISTED_RECORD_VERSION,
  readChange,
  recordText,
  type StoredChange,
  type StoredParameter,
  type Unreadable,
  verbOf,
} from './persisted-record';
import { type Amounts, formatDuration, formatTime, InputError, sum } from './quantities';
import { canonicalText, holdingOf, isSameHolding } from './verbs/holdings';
import { verbNameOf } from './verbs/requests';
import type { Holding, PersistedKind, PersistedRequest } from './verbs/verb';

/*
 * What a capacity's persisted changes come to, and what another one adds. Parameter Store has no compare-and-swap, so
 * each change is a parameter of its own, and every reader puts the same changes in the same order.
 */

/** Every node reads all the parameters, ten to a call, so these keep a large fleet within the account's read rate. */
export const MAX_PERSISTED_NAMES = 20;
const REMEMBERED_ENDINGS = 10;
const MAX_PARAMETERS = 100;
/** Of one name. A record lists as many ids. */
const MAX_RECENT_CHANGES = 30;
/** A replaced change stays this long, for those who are between two pages, or between their read and their write. */
export const KEEP_REPLACED_MS = 10 * 60_000;

/** What the capacity says of one name. */
export interface PersistedEntry {
  readonly kind: PersistedKind;
  readonly name: string;
  /** Orders it among a node's own changes. */
  readonly issuedAt: number;
  /** Absent once it has ended. */
  readonly holding?: Holding;
  /** Oldest first. */
  readonly changes: readonly StoredChange[];
}

export interface Persisted {
  /** Oldest first. */
  readonly entries: readonly PersistedEntry[];
  readonly unreadable: readonly Unreadable[];
}

export const claimOf = ({ kind, name }: Pick<PersistedEntry, 'kind' | 'name'>) =>
  claimName({ owner: kind.owner, name });
export const titleOf = ({ kind, name }: Pick<PersistedEntry, 'kind' | 'name'>) => `${kind.noun} "${name}"`;

export function amountsOf({ kind, holding }: PersistedEntry): Amounts {
  return (holding && verbOf(kind, holding).growth?.(holding)) ?? { memory: 0, cpu: 0 };
}

export function describeEntry(entry: PersistedEntry): string {
  const { kind, holding } = entry;
  return holding ? `${titleOf(entry)} is persisted as ${kind.describe(holding)}` : `${titleOf(entry)} is not persisted`;
}

export function readPersisted(parameters: readonly StoredParameter[]): Persisted {
  const read = parameters.map(readChange);
  const unreadable = read.filter((each) => 'cause' in each);
  const byFolder = new Map<string, StoredChange[]>();
  for (const change of read.filter((each) => 'request' in each)) {
    const folder = folderOf(change.kind, change.request.name);
    if (!laterIn(unreadable, folder)) byFolder.set(folder, [...(byFolder.get(folder) ?? []), change]);
  }
  const entries = [...byFolder.values()].map((changes) => entryOf(changes.sort(inOrder)));
  return { entries: entries.sort((a, b) => a.issuedAt - b.issuedAt), unreadable };
}

const laterIn = (unreadable: readonly Unreadable[], folder: string) =>
  unreadable.find(({ key, isLater }) => isLater && key.startsWith(folder));

/** On a tie an ending wins, as on a node. */
function inOrder(a: StoredChange, b: StoredChange): number {
  const endings = Number(!a.result) - Number(!b.result);
  return a.request.issuedAt - b.request.issuedAt || endings || (a.id < b.id ? -1 : 1);
}

const isSameRequest = (a: PersistedRequest, b: PersistedRequest) => canonicalText(a) === canonicalText(b);

/** The earlier changes that the writer of `changes[index]` did not know of. */
function unseenBy(changes: readonly StoredChange[], index: number): StoredChange[] {
  const { includes, request } = changes[index] as StoredChange;
  return changes.slice(0, index).filter((each) => !includes.includes(each.id) && !isSameRequest(each.request, request));
}

/** The last change whose `result` takes account of all before it. */
function lastWhole(changes: readonly StoredChange[], isEligible = (_: StoredChange) => true): number {
  return changes.findLastIndex((change, index) => isEligible(change) && unseenBy(changes, index).length === 0);
}

function entryOf(changes: readonly StoredChange[]): PersistedEntry {
  const [first, ...concurrent] = changes.slice(lastWhole(changes));
  const { kind, request } = changes.at(-1) as StoredChange;
  return {
    kind,
    name: request.name,
    // A change that is stored late can alter the outcome, and nodes take only what is newer than what they have.
    issuedAt: request.issuedAt + unseenBy(changes, changes.length - 1).length,
    holding: concurrent.reduce(merged, first?.result),
    changes,
  };
}

/** A resize and a refresh that were made at once both count. Where two cannot go together, the newer wins. */
function merged(before: Holding | undefined, { kind, request, result }: StoredChange): Holding | undefined {
  try {
    return kind.after(before, request);
  } catch (error) {
    if (error instanceof InputError) return result;
    throw error;
  }
}

/** Whether what the name has is still what `request` asked for, whatever came after it. */
export function isInForce({ kind, holding }: PersistedEntry, request: PersistedRequest): boolean {
  try {
    return isSameHolding(kind.after(holding, request), holding);
  } catch (error) {
    if (error instanceof InputError) return false;
    throw error;
  }
}

export interface Circumstances {
  /** The names of the stack's own claims. */
  readonly standing: readonly string[];
  /** The Run Command that brought it. All its nodes store one parameter, though each gives it its own issue time. */
  readonly commandId?: string;
  readonly now: number;
}

export interface PersistPlan {
  /** As it is stored, which may be with another node's issue time. */
  readonly request: PersistedRequest;
  /** What the name comes to. */
  readonly entry: PersistedEntry;
  /** Absent if the change is stored already. */
  readonly parameter?: StoredParameter;
}

/** Throws an `InputError` to refuse. */
export function planPersist(persisted: Persisted, asked: PersistedRequest, circumstances: Circumstances): PersistPlan {
  const { verb, action, name, issuedAt } = asked;
  const request: PersistedRequest = { verb, ...(action && { action }), name, issuedAt, ...holdingOf(asked) };
  const kind = verbNamed(verbNameOf(request))?.persistedAs;
  if (!kind) throw new InputError(`${verbNameOf(request)} cannot be persisted`);
  const folder = folderOf(kind, name);
  const later = laterIn(persisted.unreadable, folder);
  if (later) throw new InputError(`the last change to ${titleOf({ kind, name })} ${later.cause}`);

  const known = persisted.entries.find((entry) => entry.kind === kind && entry.name === name);
  const changes = known?.changes ?? [];
  const byTime = revisionDigest(canonicalText(request));
  const { commandId } = circumstances;
  const id = commandId ? revisionDigest(canonicalText({ ...request, issuedAt: undefined, commandId })) : byTime;
  const seen = [...new Set(changes.flatMap((change) => [...change.includes, change.id]))];
  const same = changes.find((change) => change.id === id || isSameRequest(change.request, request));
  if (known && (same || seen.includes(id) || seen.includes(byTime))) {
    return { request: same?.request ?? request, entry: known };
  }

  // One that the stack has taken over since can still be ended.
  if (!(known?.holding && verbNameOf(request) === kind.endedBy)) checkNotStanding(kind, name, circumstances);
  if (known && issuedAt <= known.issuedAt) {
    throw new InputError(
      `the request was issued at ${formatTime(issuedAt)}, but ${titleOf(known)} was persisted by one issued at ` +
        `${formatTime(known.issuedAt)}; check the sender's clock, and send it again if it is still wanted`,
    );
  }
  const result = kind.after(known?.holding, request);
  if (result) checkLimits(persisted, known, circumstances.now);
  const includes = [...new Set([...changes.map((change) => change.id).reverse(), ...seen.reverse()])];
  const record = {
    version: PERSISTED_RECORD_VERSION,
    request,
    result,
    includes: includes.slice(0, Math.max(MAX_RECENT_CHANGES, changes.length)).reverse(),
  } as const;
  const stored = { key: folder + id, writtenAt: circumstances.now };
  return {
    request,
    entry: entryOf([...changes, { ...record, ...stored, id, kind }]),
    parameter: { ...stored, value: recordText(record) },
  };
}

function checkNotStanding(kind: PersistedKind, name: string, { standing }: Circumstances): void {
  if (!standing.includes(claimOf({ kind, name }))) return;
  throw new InputError(
    `${titleOf({ kind, name })} is in the stack, so it cannot be persisted; change it there and deploy, or use another name`,
  );
}

function checkLimits(persisted: Persisted, known: PersistedEntry | undefined, now: number): void {
  const held = persisted.entries.filter(({ holding }) => holding).length;
  if (!known?.holding && held >= MAX_PERSISTED_NAMES) {
    throw new InputError(
      `the capacity has ${held} persisted reservations and pools, and the limit is ${MAX_PERSISTED_NAMES}; ` +
        'end one, or move some into the stack',
    );
  }
  const prunable = prunableKeys(persisted, now);
  const kept = ({ changes }: PersistedEntry) => changes.filter(({ key }) => !prunable.includes(key)).length;
  if (sum(persisted.entries.map(kept)) < MAX_PARAMETERS && (!known || kept(known) < MAX_RECENT_CHANGES)) return;
  throw new InputError(
    `a name keeps ${MAX_RECENT_CHANGES} recent changes and a capacity ${MAX_PARAMETERS}, and there is no room for ` +
      `another; send it again in ${formatDuration(KEEP_REPLACED_MS)}`,
  );
}

/** The parameters that can go, in any order, with no change to what any name holds. */
export function prunableKeys({ entries }: Persisted, now: number): string[] {
  const isOld = ({ writtenAt }: StoredChange) => now - writtenAt >= KEEP_REPLACED_MS;
  const replaced = entries.flatMap(({ changes }) => changes.slice(0, Math.max(lastWhole(changes, isOld), 0)));
  // An ending goes only once it is alone, or what it ended could come back.
  const forgotten = entries
    .filter(({ holding }) => !holding)
    .slice(0, -REMEMBERED_ENDINGS)
    .flatMap(({ changes }) => (changes.length === 1 ? changes.filter(isOld) : []));
  return [...replaced, ...forgotten].map(({ key }) => key);
}
