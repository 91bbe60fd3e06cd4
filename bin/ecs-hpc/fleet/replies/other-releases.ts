import * as z from 'zod';
import type { NodeStatus, Reply } from '../../../../lib/model/features';
import { UPGRADE_CLI } from '../../aws/json';
import { Failure } from '../../output/failure';

/* How this program reads what another release of the agent says. */

/**
 * Accepts any text, and is typed as the values that this release knows. So compare with the value that means
 * success, never with those that mean failure, and give a lookup by it a default.
 */
export const openEnum = <Known extends string>() => z.string() as unknown as z.ZodType<Known>;

/** Part of the JSON of every command. */
export interface Unreadable {
  /** Where it was in the reply, such as `status.gpu`. For an entry of a list, the list. */
  readonly part: string;
  /** As the node sent it. */
  readonly value: unknown;
}

/** A reply as this program could read it. */
export interface ReadReply extends Reply {
  /** What was taken out of it, since it has a form that this program does not know. */
  readonly unreadable?: readonly Unreadable[];
}

type Path = readonly PropertyKey[];
type Tree = Record<PropertyKey, unknown>;

const valueAt = (data: unknown, path: Path) => path.reduce((node, key) => (node as Tree | undefined)?.[key], data);

/** A copy with `value` at `path`, or with nothing there. */
function replaced(data: unknown, [key, ...deeper]: Path, value?: unknown): unknown {
  if (key === undefined) return value;
  const child = replaced((data as Tree)[key], deeper, value);
  if (Array.isArray(data)) return data.toSpliced(Number(key), 1, ...(child === undefined ? [] : [child]));
  return { ...(data as Tree), [key]: child };
}

/**
 * What to take out for an issue: the entry of a list that it lies in, so that every entry left is whole, and otherwise
 * the nearest optional field. Nothing, where the whole depends on it.
 */
function partToDrop(schema: z.ZodType, data: unknown, path: Path): Path | undefined {
  const entry = path.findLastIndex((key) => typeof key === 'number');
  if (entry >= 0) return path.slice(0, entry + 1);
  const isOptional = (part: Path) =>
    !schema.safeParse(replaced(data, part)).error?.issues.some((issue) => issue.path.join() === part.join());
  return path.map((_, up) => path.slice(0, path.length - up)).find(isOptional);
}

/** Parses `sent` without the parts that do not fit `schema`, and lists those. */
export function parseWhatCan<T>(schema: z.ZodType<T>, sent: unknown) {
  const unreadable: Unreadable[] = [];
  for (let data = sent; ; ) {
    const result = schema.safeParse(data);
    if (result.success) return { data: result.data, unreadable };
    const [issue] = result.error.issues;
    const isList = issue?.code === 'invalid_type' && issue.expected === 'array';
    const path = issue && (isList ? issue.path : partToDrop(schema, data, issue.path));
    if (!path) return undefined;
    unreadable.push({ part: path.filter((key) => typeof key === 'string').join('.'), value: valueAt(data, path) });
    data = replaced(data, path, isList ? [] : undefined);
  }
}

export function unreadableSentences(unreadable: readonly Unreadable[] = []): string[] {
  const parts = [...new Set(unreadable.map(({ part }) => part))];
  return parts.length > 0 ? [`This ecs-hpc cannot read all of ${parts.join(', ')}; ${UPGRADE_CLI}.`] : [];
}

const cannotRead = (what: string) =>
  new Failure('unreadable-reply', `this ecs-hpc cannot read ${what}; ${UPGRADE_CLI}`);

export function whyNoStatus({ message, unreadable = [] }: ReadReply): Failure {
  const wasSent = unreadable.some(({ part }) => part === 'status');
  return wasSent ? cannotRead("the node's status") : new Failure('no-status', message);
}

/** Why something that is not in one of a status's lists may yet be on the node. Nothing, if it is surely gone. */
export function whyUnlisted(list: keyof NodeStatus, { status, unreadable }: ReadReply): Failure | undefined {
  if (unreadable?.some(({ part }) => part === `status.${list}`)) return cannotRead(`all of the node's ${list}`);
  if (!status?.omitted?.some(({ part }) => part === list)) return undefined;
  return new Failure('no-status', `the node has more ${list} than its status has room for`);
}

/** Whether the node left `part` out of its reply. A part that this program could not read was there all the same. */
export function lacksPart(reply: ReadReply, part: keyof Reply): boolean {
  return !reply[part] && !reply.unreadable?.some((each) => each.part === part);
}

/** An outcome that this release does not know may mean anything, and so is no success. */
export function whyUnknownOutcome({ outcome, message }: ReadReply): Failure | undefined {
  if (['done', 'waiting', 'refused'].includes(outcome)) return undefined;
  return cannotRead(`the node's answer, "${outcome}: ${message}"`);
}

/** Why a status that lists no problem does not show that the node is well. */
export function doubtsAbout({ status, unreadable }: ReadReply): string[] {
  const isKnown = !status || ['ready', 'degraded', 'retiring'].includes(status.state);
  return [...(isKnown ? [] : [cannotRead(`the state "${status.state}"`).message]), ...unreadableSentences(unreadable)];
}
