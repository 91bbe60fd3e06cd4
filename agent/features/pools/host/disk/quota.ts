import * as fs from 'node:fs';
import { BYTES_PER_MIB } from '../../../../../lib/model/quantities';
import { isMountPoint } from '../../../../platform/folders';
import type { Host } from '../../../../platform/host';
import type { Manifest } from '../../manifest';
import { fileLimit } from '../file-limit';
import { DISK_FOLDER, versionPaths } from '../layout';

/* An XFS project quota limits a folder whoever writes to it, root too. */

/** Far above the projects that Docker counts up for its containers. */
const FIRST_PROJECT = 2 ** 30;

const projectOf = (id: string) => FIRST_PROJECT + (Number.parseInt(id.slice(-8), 16) % FIRST_PROJECT);

/** Our own loaders never write more than the pool's size. */
export const needsQuota = ({ definition: { source } }: Manifest) => source?.loader !== undefined;

/** They can be turned on only when a volume is mounted. */
export function hasQuotas(host: Host): boolean {
  if (!isMountPoint(host, host.path(DISK_FOLDER))) return false;
  const folder = fs.realpathSync(host.path(DISK_FOLDER));
  const mounts = fs.readFileSync(host.path('/proc/self/mountinfo'), 'utf8').split('\n');
  return /[ ,]prjquota(,|$)/.test(mounts.findLast((line) => line.split(' ')[4] === folder) ?? '');
}

/** The version's folder must still be empty. */
export async function startQuota(host: Host, { id, definition }: Manifest): Promise<void> {
  const { files } = versionPaths(host, id);
  const { size } = definition;
  await host.mustRun('xfs_io', ['-c', `chproj ${projectOf(id)}`, '-c', 'chattr +P', files]);
  const output = await limit(host, id, size, fileLimit(definition));
  // xfs_quota exits with 0 after most failures.
  const { blocks, bsize } = fs.statfsSync(files);
  if (blocks * bsize > size * BYTES_PER_MIB) throw new Error(`xfs_quota did not limit the pool's size: ${output}`);
}

/** The volume would keep the limit for good. */
export async function endQuota(host: Host, id: string): Promise<void> {
  if (hasQuotas(host)) await limit(host, id, 0, 0);
}

async function limit(host: Host, id: string, mib: number, files: number): Promise<string> {
  const command = `limit -p bhard=${mib}m ihard=${files} ${projectOf(id)}`;
  const { stdout, stderr } = await host.run('xfs_quota', ['-x', '-c', command, host.path(DISK_FOLDER)]);
  return `${stdout}${stderr}`.trim();
}

/** Of a version that has a quota. */
export function quotaUse(host: Host, id: string): { bytes: number; isOutOfFiles: boolean } | undefined {
  try {
    const { blocks, bfree, bsize, ffree } = fs.statfsSync(versionPaths(host, id).files);
    // Without a quota, the figures are the volume's.
    if (blocks === fs.statfsSync(host.path(DISK_FOLDER)).blocks) return undefined;
    return { bytes: (blocks - bfree) * bsize, isOutOfFiles: ffree === 0 };
  } catch {
    return undefined;
  }
}
