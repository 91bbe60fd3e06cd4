import * as fs from 'node:fs';
import { describeError } from '../../../../platform/errors';
import { isFolder, isMountPoint } from '../../../../platform/folders';
import type { Host } from '../../../../platform/host';
import { MANIFEST_VERSION, type Manifest } from '../../manifest';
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
  const damaged: string[] = [];
  const kept = new Set<string>();
  const reopenOrKeep = (version: Manifest) =>
    reopen(host, manifests, version).catch((error) => {
      const { disk } = versionPaths(host, version.id);
      host.damagedFiles.report(disk, `${disk} cannot be used again (${describeError(error)})`);
      // What tasks wrote cannot be loaded again.
      if (!version.definition.source) kept.add(version.id);
    });

  for (const id of idsOnDisk(host).filter((each) => !isMountPoint(host, versionPaths(host, each).mount))) {
    let version: Manifest | undefined;
    try {
      version = readRecord(host, id);
    } catch (error) {
      const { record } = versionPaths(host, id);
      host.damagedFiles.report(record, `${record} was damaged (${describeError(error)})`);
      damaged.push(id);
    }
    if (version?.phase === 'loaded') await reopenOrKeep(version);
  }

  const missingTarget = (name: string) => {
    const back = manifests.all((pool) => wanted(pool)?.current).filter((each) => each.name === name);
    return [wanted(name)?.current, wanted(name)?.next].find(
      (target) => target?.definition.instanceStore && !back.some(({ generation }) => generation === target.generation),
    );
  };
  for (const id of leftovers(host)) {
    const name = poolOfId(id) ?? id;
    const target = missingTarget(name);
    if (!target) continue;
    if (target.definition.source) {
      if (returnToCheckpoint(host, id)) kept.add(id);
    } else if (damaged.includes(id)) {
      const served = { phase: 'loaded', served: true, bounded: true, restored: true } as const;
      await reopenOrKeep({ ...target, ...served, version: MANIFEST_VERSION, id, name });
    }
  }
  await removeLeftovers(
    host,
    leftovers(host).filter((id) => !kept.has(id)),
  );
}

async function reopen(host: Host, manifests: Manifests, version: Manifest): Promise<void> {
  const { folder, mount, files } = versionPaths(host, version.id);
  if (!isFolder(files)) throw new Error('its files are gone');
  if (version.definition.source && (await survey(files)).fingerprint !== version.fingerprint) {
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
