import * as fs from 'node:fs';
import * as path from 'node:path';

/** Far above any file that the agent has reason to read. */
const MAX_FILE_BYTES = 16 * 1024 * 1024;

/** Throws for anything but a regular file of a sane size: reading a named pipe or a device might never end. */
export function readIfPresent(file: string): string | undefined {
  let descriptor: number;
  try {
    descriptor = fs.openSync(file, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
  try {
    const stats = fs.fstatSync(descriptor);
    if (!stats.isFile()) throw new Error(`${file} is not a regular file`);
    if (stats.size > MAX_FILE_BYTES) throw new Error(`${file} is larger than ${MAX_FILE_BYTES} bytes`);
    return fs.readFileSync(descriptor, 'utf8');
  } finally {
    fs.closeSync(descriptor);
  }
}

export function namesIn(folder: string): string[] {
  return fs.existsSync(folder) ? fs.readdirSync(folder) : [];
}

/** After a crash, a power cut or a full disk, `file` has either its old content or all of the new. */
export function writeAtomically(file: string, content: string, mode = 0o600): void {
  const folder = path.dirname(file);
  const draft = `${file}.new`;
  fs.mkdirSync(folder, { recursive: true });
  // Whatever has the draft's name is a leftover, and a folder or a pipe there would stop every write.
  fs.rmSync(draft, { force: true, recursive: true });
  try {
    fs.writeFileSync(draft, content, { mode, flush: true });
    fs.renameSync(draft, file);
  } catch (error) {
    fs.rmSync(draft, { force: true });
    throw error;
  }
  const descriptor = fs.openSync(folder, 'r');
  try {
    fs.fsyncSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}
