import * as fs from 'node:fs';
import type { Host } from '../../platform/host';
import { setAside } from '../../platform/stored-file';

/** Moves whatever has a name that the boot needs, and reports it. */
export function setStrayAside(host: Host, file: string, cause: unknown): void {
  host.damagedFiles.report(file, setAside(file, cause));
}

export function ensureFolder(host: Host, folder: string, mode?: number): void {
  const isTaken = fs.lstatSync(folder, { throwIfNoEntry: false }) !== undefined;
  const isFolder = fs.existsSync(folder) && fs.statSync(folder).isDirectory();
  if (isTaken && !isFolder) setStrayAside(host, folder, new Error('it is not a folder'));
  fs.mkdirSync(folder, { recursive: true, mode });
}
