import * as fs from 'node:fs/promises';
import type { Host } from '../../../platform/host';
import { tagOf } from './layout';

const LOOK_TIMEOUT_MS = 60_000;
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
  return new Promise((resolve, reject) => {
    const timer = setTimeout(reject, LOOK_TIMEOUT_MS, new Error(`/proc was not read within ${LOOK_TIMEOUT_MS} ms`));
    readMountTables(host, ids)
      .then(resolve, reject)
      .finally(() => clearTimeout(timer));
  });
}

async function readMountTables(host: Host, ids: readonly string[]): Promise<Map<string, number>> {
  const users = new Map(ids.map((id) => [id, 0]));
  const namespaces = new Set<string>();
  for (const pid of (await fs.readdir(host.path('/proc'))).filter((name) => /^\d+$/.test(name))) {
    const namespace = await fs.readlink(host.path(`/proc/${pid}/ns/mnt`)).catch(() => pid);
    if (namespaces.has(namespace)) continue;
    const table = await unlessGone(fs.readFile(host.path(`/proc/${pid}/mountinfo`), 'latin1'));
    if (table === undefined) continue;
    namespaces.add(namespace);
    for (const [id, count] of users) if (table.includes(tagOf(id))) users.set(id, count + 1);
  }
  return users;
}
