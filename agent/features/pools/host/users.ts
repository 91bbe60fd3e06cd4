import * as fs from 'node:fs/promises';
import type { Host } from '../../../platform/host';
import { withTimeout } from '../../../platform/timeout';
import { tagOf } from './layout';

const READ_TIMEOUT_MS = 60_000;
/** What reading gives for a process that has ended meanwhile, or is a zombie. */
const GONE = ['ENOENT', 'ESRCH', 'EINVAL', 'ENOTDIR'];

async function unlessGone(reading: Promise<string>): Promise<string | undefined> {
  return reading.catch((error) => {
    if (GONE.includes(error.code)) return undefined;
    throw error;
  });
}

/** Unmounting succeeds whoever uses a pool, so the users' own mount tables are the only evidence. */
export function countUsers(host: Host, ids: readonly string[]): Promise<Map<string, number>> {
  return countNamespaces(host, ids, (table, id) => table.includes(tagOf(id)));
}

/** The host has a mounted version too, as has whatever copied its mounts. Only a task's mount starts at the data. */
export function countTasks(host: Host, ids: readonly string[]): Promise<Map<string, number>> {
  const isGiven = (line: string, tag: string) => {
    const root = `${line.split(' ')[3]}/`;
    return line.includes(tag) && (root.startsWith('/data/') || root.includes(`/${tag}/data/`));
  };
  return countNamespaces(host, ids, (table, id) => table.split('\n').some((line) => isGiven(line, tagOf(id))));
}

type HasVersion = (mountTable: string, id: string) => boolean;

function countNamespaces(host: Host, ids: readonly string[], has: HasVersion): Promise<Map<string, number>> {
  const late = `/proc was not read within ${READ_TIMEOUT_MS} ms`;
  return withTimeout(readMountTables(host, ids, has), READ_TIMEOUT_MS, late);
}

async function readMountTables(host: Host, ids: readonly string[], has: HasVersion): Promise<Map<string, number>> {
  const users = new Map(ids.map((id) => [id, 0]));
  const namespaces = new Set<string>();
  for (const pid of (await fs.readdir(host.path('/proc'))).filter((name) => /^\d+$/.test(name))) {
    const namespace = await fs.readlink(host.path(`/proc/${pid}/ns/mnt`)).catch(() => pid);
    if (namespaces.has(namespace)) continue;
    const table = await unlessGone(fs.readFile(host.path(`/proc/${pid}/mountinfo`), 'latin1'));
    if (table === undefined) continue;
    namespaces.add(namespace);
    for (const [id, count] of users) if (has(table, id)) users.set(id, count + 1);
  }
  return users;
}
