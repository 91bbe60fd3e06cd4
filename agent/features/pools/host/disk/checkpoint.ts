import * as fs from 'node:fs';
import { readIfPresent, writeAtomically } from '../../../../platform/files';
import type { Host } from '../../../../platform/host';
import { versionPaths } from '../layout';

/*
 * After a power cut, a load's index may list files whose data never reached the disk. A checkpoint is the length that
 * the index had before a flush, so all that it lists up to there can be trusted.
 */

const FLUSH = { timeoutMs: 15 * 60_000 };

const lengthOf = (file: string) => fs.statSync(file, { throwIfNoEntry: false })?.size ?? 0;

export async function checkpoint(host: Host, id: string): Promise<void> {
  const { disk, diskIndex, checkpoint: file } = versionPaths(host, id);
  const length = lengthOf(diskIndex);
  await host.mustRun('sync', ['--file-system', disk], FLUSH);
  if (length > 0) writeAtomically(file, String(length));
}

/** For the boot. Says whether the index still lists anything. */
export function returnToCheckpoint(host: Host, id: string): boolean {
  const { diskIndex, checkpoint: file } = versionPaths(host, id);
  try {
    const length = Math.min(Number(readIfPresent(file)), lengthOf(diskIndex));
    if (!(length > 0)) return false;
    fs.truncateSync(diskIndex, length);
    return true;
  } catch {
    return false;
  }
}
