import * as fs from 'node:fs/promises';
import * as path from 'node:path';
import { quote } from '../../../../lib/model/quantities';

const SET_ID_BITS = 0o6000;

export interface SparseFile {
  readonly file: string;
  readonly size: number;
}

/**
 * Goes through what a loader container left. It refuses links that lead out, which a `subPath` would follow on the
 * host, and yields the files with holes, which would be charged to the first reader that maps them.
 * It also allows no set-id file or device, since a runtime's read-only remount can drop `nosuid` and `nodev`.
 */
export async function* sparseFilesIn(root: string, folder = root): AsyncGenerator<SparseFile> {
  for await (const entry of await fs.opendir(folder)) {
    const file = path.join(folder, entry.name);
    if (entry.isDirectory()) yield* sparseFilesIn(root, file);
    else if (entry.isSymbolicLink()) await checkLink(root, file);
    else if (entry.isFile()) {
      const { size, blocks, mode } = await fs.lstat(file);
      if (mode & SET_ID_BITS) await fs.chmod(file, mode & 0o777);
      if (blocks * 512 < size) yield { file, size };
    } else if (entry.isBlockDevice() || entry.isCharacterDevice()) {
      throw new Error(`the loader left a device ${quote(path.relative(root, file))}; a pool can have none`);
    }
  }
}

async function checkLink(root: string, link: string): Promise<void> {
  const [target, realRoot] = await Promise.all([fs.readlink(link), fs.realpath(root)]);
  const reached = await fs.realpath(link).catch(() => undefined);
  if (!path.isAbsolute(target) && reached !== undefined && `${reached}/`.startsWith(`${realRoot}/`)) return;
  throw new Error(
    `the loader left a link ${quote(path.relative(root, link))} to ${quote(target)}, which leads to nothing ` +
      'in the pool; make links relative, and keep them inside it',
  );
}
