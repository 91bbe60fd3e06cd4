import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import * as path from 'node:path';

export interface Survey {
  /** Differs once anything has been added, removed, replaced or written to. */
  readonly fingerprint: string;
  /** What the files take, without what the file system has allocated ahead of their ends. */
  readonly bytes: number;
}

const BLOCK_BYTES = 4096;

/** Reads no file's content: every write moves its change time, which no program can set back. */
export async function survey(root: string): Promise<Survey> {
  let [mixed, bytes] = [0n, 0];
  const visit = async (name: string): Promise<void> => {
    const stats = fs.lstatSync(path.join(root, name), { bigint: true });
    const state = stats.isDirectory() ? [stats.mode, stats.uid, stats.gid] : [stats.ino, stats.size, stats.ctimeNs];
    // The order of a folder's entries must not matter.
    mixed ^= BigInt(`0x${createHash('sha256').update(`${name}\0${state}`).digest('hex')}`);
    if (stats.isDirectory()) {
      for await (const entry of await fs.promises.opendir(path.join(root, name))) await visit(`${name}/${entry.name}`);
      return;
    }
    const rounded = Math.ceil(Number(stats.size) / BLOCK_BYTES) * BLOCK_BYTES;
    bytes += Math.min(rounded, Number(stats.blocks) * 512) / Number(stats.nlink);
  };
  await visit('.');
  return { fingerprint: mixed.toString(16), bytes: Math.round(bytes) };
}
