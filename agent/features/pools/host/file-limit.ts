import * as fs from 'node:fs';
import * as path from 'node:path';
import type { PoolDefinition } from '../../../../lib/model/features/pools/spec';
import { BYTES_PER_MIB, formatMemory } from '../../../../lib/model/quantities';

/*
 * A tmpfs's `size` limits only its data. Each file, folder and link, hard ones too, also pins about 0.9 KiB of
 * kernel memory, and takes one of the mount's `nr_inodes`, which by default is half the machine's pages.
 */

/** At 1 KiB each. */
const FILES_PER_MIB = 1024;
/** One for each page, so that files that are not empty fill the pool before they reach the limit. */
const WRITABLE_FILES_PER_MIB = 256;
/** For folders, and for what the agent itself makes. */
const SPARE_FILES = 1024;

/** A dataset may be mostly empty files, folders and links, so a load is stopped only if these alone fill the pool. */
export function fileLimit({ size, source }: Pick<PoolDefinition, 'size' | 'source'>): number {
  return size * (source ? FILES_PER_MIB : WRITABLE_FILES_PER_MIB) + SPARE_FILES;
}

export function tooManyFiles(definition: PoolDefinition, files?: number): string {
  const fix = files === undefined ? 'raise its size' : `give it ${Math.ceil(files / FILES_PER_MIB)}MiB or more`;
  const each = definition.instanceStore
    ? 'each takes room that its size does not count'
    : 'each takes 1 KiB of kernel memory';
  return (
    `a pool of ${formatMemory(definition.size)} can have ${fileLimit(definition)} files, folders and links, since ` +
    `${each}, and its source has ${files ?? 'more'}; ${fix}`
  );
}

export interface TmpfsUse {
  readonly sizeMiB: number;
  readonly files: number;
  /** The data, and the kernel's memory for the files. That is rounded down to MiB, so that a few files add nothing. */
  readonly bytes: number;
  readonly isOutOfFiles: boolean;
}

/** Nothing unless something is mounted there. */
export function tmpfsUse(mount: string): TmpfsUse | undefined {
  try {
    // With nothing mounted, the figures would be those of /run.
    if (fs.lstatSync(mount).dev === fs.statSync(path.dirname(mount)).dev) return undefined;
    const { blocks, bfree, bsize, files: limit, ffree } = fs.statfsSync(mount);
    const files = limit - ffree;
    return {
      sizeMiB: Math.ceil((blocks * bsize) / BYTES_PER_MIB),
      files,
      bytes: (blocks - bfree) * bsize + Math.floor(files / FILES_PER_MIB) * BYTES_PER_MIB,
      isOutOfFiles: ffree === 0,
    };
  } catch {
    return undefined;
  }
}
