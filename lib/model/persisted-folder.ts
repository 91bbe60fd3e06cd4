import { type Persisted, type PersistPlan, prunableKeys, readPersisted } from './persisted';
import type { StoredParameter } from './persisted-record';
import { InputError } from './quantities';

/** A capacity's folder in Parameter Store. The CLI and the agent each have their own way to call AWS. */
export interface PersistedFolder {
  readonly path: string;
  list(): Promise<StoredParameter[]>;
  /** Leaves a parameter that exists as it is. */
  create(key: string, value: string): Promise<void>;
  /** At most ten. Those that are gone already are no error. */
  remove(keys: readonly string[]): Promise<void>;
}

const KEYS_PER_REMOVAL = 10;

/** Each stack that has had the capacity has a folder below this. It lies beside the records, which every CLI lists. */
export function persistedRoot(cluster: string, capacity: string): string {
  return `/ecs-hpc/${cluster}/persisted/${capacity}`;
}

/** A parameter as `GetParametersByPath` returns it. */
export function storedParameter(
  path: string,
  { Name = '', Value = '', LastModifiedDate }: { Name?: string; Value?: string; LastModifiedDate?: Date },
): StoredParameter {
  return { key: Name.slice(path.length + 1), value: Value, writtenAt: LastModifiedDate?.getTime() ?? Date.now() };
}

/**
 * Stores a planned change, and returns all that is then persisted, with what others have stored meanwhile.
 * Nothing if it is stored but a read does not show it yet.
 */
export async function storeChange(
  folder: PersistedFolder,
  { key, value }: NonNullable<PersistPlan['parameter']>,
): Promise<Persisted | undefined> {
  await folder.create(key, value);
  const parameters = await folder.list().catch(() => []);
  const written = parameters.find((parameter) => parameter.key === key);
  if (!written) return undefined;

  const persisted = readPersisted(parameters);
  // Only now is the issue time compared with AWS's clock.
  if (persisted.unreadable.some((each) => each.key === key)) {
    await folder.remove([key]);
    throw new InputError(
      "the request's issue time is ahead of AWS's clock, so nothing changed; correct the sender's clock",
    );
  }
  // Of all the nodes that stored one command's change, only the first tidies up.
  if (written.value === value) await prune(folder, prunableKeys(persisted, written.writtenAt));
  return persisted;
}

/** The change is stored whatever happens here, and the next one tries again. */
async function prune(folder: PersistedFolder, keys: readonly string[]): Promise<void> {
  for (let at = 0; at < keys.length; at += KEYS_PER_REMOVAL) {
    await folder.remove(keys.slice(at, at + KEYS_PER_REMOVAL)).catch(() => undefined);
  }
}
