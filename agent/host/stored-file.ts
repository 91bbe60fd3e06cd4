import * as fs from 'node:fs';
import type * as z from 'zod/mini';
import { describeError, NewerFormatError } from '../errors';
import { readIfPresent } from './files';
import type { Host } from './host';

/*
 * One policy for every file that the agent stores. One that it cannot use is kept under another name and reported,
 * and the agent goes on as if it were absent. Nothing is deleted, and nothing is thrown.
 */

/** Parses a stored JSON file. The version is looked at first, since a later format may have any shape. */
export function parseVersioned<T>(file: string, text: string, knownVersion: number, schema: z.ZodMiniType<T>): T {
  const data = JSON.parse(text);
  if (data?.version > knownVersion) throw new NewerFormatError(file, data.version, knownVersion);
  const result = schema.safeParse(data);
  if (result.success) return result.data;
  throw new Error(`unexpected value at ${result.error.issues[0]?.path.join('.') || 'the top level'}`);
}

/** Nothing if the file is absent, or unusable. */
export function readStored<T>(host: Host, file: string, knownVersion: number, schema: z.ZodMiniType<T>): T | undefined {
  try {
    const text = readIfPresent(file);
    return text === undefined ? undefined : parseVersioned(file, text, knownVersion, schema);
  } catch (error) {
    host.damagedFiles.report(file, setAside(file, error));
    return undefined;
  }
}

/** Moves an unusable file out of the way, and returns the sentence that says so. */
export function setAside(file: string, cause: unknown): string {
  const what =
    cause instanceof NewerFormatError
      ? `${file} is from a later release (format version ${cause.found})`
      : `${file} was damaged (${describeError(cause)})`;
  const kept = `${file}.damaged-${Date.now()}`;
  try {
    fs.renameSync(file, kept);
    return `${what} and is kept as ${kept}`;
  } catch (error) {
    return `${what} and cannot be moved (${describeError(error)})`;
  }
}
