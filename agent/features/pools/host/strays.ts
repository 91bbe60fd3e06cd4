import * as fs from 'node:fs';
import * as path from 'node:path';
import { describeError } from '../../../platform/errors';
import type { Host } from '../../../platform/host';
import { setAside } from '../../../platform/stored-file';

/* What the agent finds in the pools' folders, and did not put there. None of it is deleted. */

export function isFolder(file: string): boolean {
  try {
    return fs.statSync(file).isDirectory();
  } catch {
    return false;
  }
}

/** Makes the folder, after setting aside whatever else has its name. Says whether it had to be made. */
export function ensureFolder(host: Host, folder: string): boolean {
  if (isFolder(folder)) return false;
  if (fs.lstatSync(folder, { throwIfNoEntry: false })) moveAway(host, folder, 'it is not a folder');
  fs.mkdirSync(folder, { recursive: true });
  return true;
}

export function moveAway(host: Host, file: string, why: string): void {
  host.damagedFiles.report(file, setAside(file, new Error(why)));
}

export const wasSetAside = (name: string) => /\.damaged-\d+$/.test(name);

/** Never throws. What is no folder has no entries, and is set aside. */
export function entriesOf(host: Host, folder: string): fs.Dirent[] {
  try {
    if (isFolder(folder)) return fs.readdirSync(folder, { withFileTypes: true });
    if (fs.lstatSync(folder, { throwIfNoEntry: false })) moveAway(host, folder, 'it is not a folder');
  } catch (error) {
    host.damagedFiles.report(folder, `${folder} cannot be read (${describeError(error)})`);
  }
  return [];
}

/** The entries of one folder that are in nobody's way, and so stay where they are. */
export class Strays {
  private known: readonly string[] = [];

  constructor(
    private readonly host: Host,
    private readonly folder: string,
  ) {}

  /** Reports each once, and withdraws the report when it has gone. */
  note(entries: readonly fs.Dirent[]): void {
    const { damagedFiles } = this.host;
    const files = entries.map(({ name }) => path.join(this.folder, name));
    const [before, now] = [new Set(this.known), new Set(files)];
    for (const file of before) if (!now.has(file)) damagedFiles.withdraw(file);
    for (const file of now) {
      if (!before.has(file)) damagedFiles.report(file, `${file} belongs to no pool, and is ignored; remove it`);
    }
    this.known = files;
  }
}
