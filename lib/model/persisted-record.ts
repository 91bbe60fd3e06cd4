import { ALL_VERBS, verbNamed } from './catalog';
import { formatDuration, InputError } from './quantities';
import { holdingOf } from './verbs/holdings';
import { commandOf, validateRequest, verbNameOf } from './verbs/requests';
import type { Holding, PersistedKind, PersistedRequest, Verb } from './verbs/verb';

/* One persisted change, as a parameter `PATH/NOUN/NAME/ID`. It is created once and never overwritten. */

export const PERSISTED_RECORD_VERSION = 1;
/** Of a standard parameter, which costs nothing. */
const MAX_VALUE_BYTES = 4096;
/** A change from the future would shut out every correct one until then. */
const MAX_CLOCK_SKEW_MS = 5 * 60_000;

export interface PersistedRecord {
  readonly version: typeof PERSISTED_RECORD_VERSION;
  /** As the operator made it. */
  readonly request: PersistedRequest;
  /** All that the name then has. Absent once it has ended. */
  readonly result?: Holding;
  /** The ids of the latest changes that `result` takes account of. Any other was made at the same time. */
  readonly includes: readonly string[];
}

/** A parameter in a capacity's folder. */
export interface StoredParameter {
  /** Below the folder, such as `pool/weights/1f0c2a9be47d`. */
  readonly key: string;
  readonly value: string;
  /** By Parameter Store's clock, in epoch milliseconds. */
  readonly writtenAt: number;
}

export interface StoredChange extends PersistedRecord, Omit<StoredParameter, 'value'> {
  readonly id: string;
  readonly kind: PersistedKind;
}

export interface Unreadable {
  readonly key: string;
  /** Completes "the parameter …", and gives the fix. */
  readonly cause: string;
  /** A later release wrote it, so it may well be the truth about its name. */
  readonly isLater?: boolean;
}

export const folderOf = ({ noun }: PersistedKind, name: string) => `${noun}/${name}/`;

/** The request that gives a node `holding`, or that ends the name. */
export function requestFor(kind: PersistedKind, name: string, issuedAt: number, holding?: Holding): PersistedRequest {
  const [verb = '', action] = commandOf(verbOf(kind, holding));
  return { ...holding, verb, ...(action && { action }), name, issuedAt, persist: true };
}

export function verbOf({ heldBy, endedBy }: PersistedKind, holding: Holding | undefined): Verb {
  return verbNamed(holding ? heldBy : endedBy) as Verb;
}

export function recordText(record: PersistedRecord): string {
  // Parameter Store reserves double braces, which in a record can only be part of a string.
  const text = JSON.stringify(record)
    .replace(/\{(?=\{)/g, '\\u007b')
    .replace(/\}(?=\})/g, '\\u007d');
  const { length } = new TextEncoder().encode(text);
  if (length <= MAX_VALUE_BYTES) return text;
  throw new InputError(
    `"${record.request.name}" takes ${length} bytes once persisted, and a parameter holds ${MAX_VALUE_BYTES}; ` +
      'shorten its source or command, or define it in the stack',
  );
}

class LaterReleaseError extends Error {}

export function readChange({ key, value, writtenAt }: StoredParameter): StoredChange | Unreadable {
  try {
    const { kind, record } = parseRecord(value);
    const folder = folderOf(kind, record.request.name);
    if (!key.startsWith(folder)) throw new Error(`it belongs in ${folder}`);
    const aheadMs = record.request.issuedAt - writtenAt;
    if (aheadMs <= MAX_CLOCK_SKEW_MS) return { ...record, key, id: key.slice(folder.length), kind, writtenAt };
    return {
      key,
      cause: `was issued ${formatDuration(aheadMs)} ahead of AWS's clock; delete it, and correct the sender's clock`,
    };
  } catch (error) {
    const { message } = error as Error;
    return error instanceof LaterReleaseError
      ? { key, isLater: true, cause: `is from a later release (${message}); upgrade ecs-hpc and the agent` }
      : { key, cause: `is no persisted change (${message}); delete it` };
  }
}

function parseRecord(text: string): { kind: PersistedKind; record: PersistedRecord } {
  const record = parseJson(text);
  const { version, request, result, includes } = record;
  if (Number(version) > PERSISTED_RECORD_VERSION) throw new LaterReleaseError(`format version ${version}`);
  const hasShape =
    version === PERSISTED_RECORD_VERSION &&
    typeof request?.verb === 'string' &&
    typeof request.issuedAt === 'number' &&
    Array.isArray(includes) &&
    (result === undefined || (typeof result === 'object' && result !== null));
  if (!hasShape) throw new Error('it lacks a field');

  const verb = ALL_VERBS.find(({ name, persistedAs }) => persistedAs && name === verbNameOf(request));
  const kind = verb?.persistedAs;
  if (!kind) throw new LaterReleaseError(`it is a "${verbNameOf(request).slice(0, 40)}"`);
  checkFields(verb, { ...request, persist: true });
  if (result) checkFields(verbOf(kind, result), requestFor(kind, request.name, 0, result), kind.extraFields);
  return { kind, record: record as PersistedRecord };
}

function parseJson(text: string): Partial<PersistedRecord> {
  try {
    return JSON.parse(text) ?? {};
  } catch {
    throw new Error('it is not JSON');
  }
}

/** To hold a pool without an option that we do not know would be to hold something else. */
function checkFields(verb: Verb, request: Holding, extraFields: readonly string[] = []): void {
  const known = [...Object.entries(verb.parameters).map(([name, { field = name }]) => field), ...extraFields];
  const unknown = Object.keys(holdingOf(request)).find((field) => !known.includes(field));
  if (unknown !== undefined) throw new LaterReleaseError(`it has a "${unknown.slice(0, 40)}"`);
  validateRequest(verb, request);
}
