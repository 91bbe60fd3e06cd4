import * as fs from 'node:fs';
import { describeError } from '../../../../platform/errors';
import { isMountPoint } from '../../../../platform/folders';
import type { Host } from '../../../../platform/host';
import type { DesiredPool } from '../../schemas';
import { poolOfId, versionPaths } from '../layout';
import type { Manifests } from '../manifests';
import { DiskFolder } from './backing';
import { returnToCheckpoint } from './checkpoint';
import { survey } from './fingerprint';
import { idsOnDisk, leftovers, removeLeftovers } from './leftovers';
import { readRecord } from './records';

export type Wanted = (name: string) => Pick<DesiredPool, 'current' | 'next'> | undefined;

/**
 * For the boot: brings back the versions on disk that are intact, keeps what the pools' next loads can take files from,
 * and removes the rest.
 */
export async function recoverDisk(host: Host, manifests: Manifests, wanted: Wanted): Promise<void> {
  for (const id of idsOnDisk(host).filter((each) => !isMountPoint(host, versionPaths(host, each).mount))) {
    const { disk } = versionPaths(host, id);
    await reopen(host, manifests, id).catch((error) =>
      host.damagedFiles.report(disk, `${disk} cannot be used as it is (${describeError(error)})`),
    );
  }

  const isAwaited = (name: string) => {
    const back = manifests.all((pool) => wanted(pool)?.current).filter((each) => each.name === name);
    return [wanted(name)?.current, wanted(name)?.next].some(
      (target) => target?.definition.instanceStore && !back.some(({ generation }) => generation === target.generation),
    );
  };
  const isOfUse = (id: string) => isAwaited(poolOfId(id) ?? id) && returnToCheckpoint(host, id);
  await removeLeftovers(
    host,
    leftovers(host).filter((id) => !isOfUse(id)),
  );
}

async function reopen(host: Host, manifests: Manifests, id: string): Promise<void> {
  const { folder, mount, files } = versionPaths(host, id);
  const version = readRecord(host, id);
  if (version?.phase !== 'loaded') return;
  if ((await survey(files)).fingerprint !== version.fingerprint) {
    throw new Error('its files have changed since they were loaded');
  }
  fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
  fs.mkdirSync(mount, { recursive: true });
  try {
    await new DiskFolder(host, version).reopen();
  } catch (error) {
    if (!isMountPoint(host, mount)) fs.rmSync(folder, { recursive: true });
    throw error;
  }
  manifests.write({ ...version, withheld: undefined });
}
