import * as fs from 'node:fs';
import { describeError } from '../../../../platform/errors';
import { isFolder } from '../../../../platform/folders';
import type { Host } from '../../../../platform/host';
import { DISK_FOLDER, idOfTag, versionPaths } from '../layout';
import { entriesOf } from '../strays';

/*
 * A leftover is a folder on disk that is no version on the machine: its load was cut short, or its files have changed.
 * It stays only for the pool's next load to take files from.
 */

export function idsOnDisk(host: Host): string[] {
  return entriesOf(host, host.path(DISK_FOLDER)).flatMap(({ name }) => idOfTag(name) ?? []);
}

export function leftovers(host: Host): string[] {
  return idsOnDisk(host).filter((id) => !isFolder(versionPaths(host, id).folder));
}

/** The record goes first, so that a crash leaves nothing that passes for a version. */
export async function removeFromDisk(host: Host, id: string): Promise<void> {
  const { disk, record, checkpoint } = versionPaths(host, id);
  const doomed = fs.lstatSync(disk, { throwIfNoEntry: false })?.isDirectory() ? [record, checkpoint, disk] : [disk];
  for (const each of doomed) await fs.promises.rm(each, { recursive: true, force: true });
}

/** It reports what it cannot remove, and never rejects. */
export async function removeLeftovers(host: Host, ids: readonly string[]): Promise<void> {
  for (const id of ids) {
    const { disk } = versionPaths(host, id);
    await removeFromDisk(host, id).catch((error) =>
      host.damagedFiles.report(disk, `${disk} is left over, and cannot be removed (${describeError(error)})`),
    );
  }
}
