import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';

/*
 * A load lists each file that it has finished in an index: one digest to a line, of its path, size and identity at the
 * source. A later load takes such a file from the earlier folder, and does not download it.
 */

/** Bounds the loader's memory. Files beyond it are downloaded again. */
const MAX_REUSED_FILES = 500_000;
const CHUNK_BYTES = 2 ** 20;
/** A line that makes the whole index useless. */
const VOID = 'void';

const write = promisify(fs.write);

export interface EarlierLoad {
  readonly folder: string;
  readonly index: string;
}

export interface Reuse {
  /** Where to write this load's index. */
  readonly index?: string;
  readonly earlier?: readonly EarlierLoad[];
}

export interface SourceFile {
  readonly path: string;
  readonly size: number;
  /** Equal only for equal content, such as an ETag. Empty if the source gives none. */
  readonly identity: string;
}

const digestOf = ({ path: file, size, identity }: SourceFile) =>
  createHash('sha256').update(`${file}\0${size}\0${identity}`).digest().toString('base64', 0, 15);

async function readIndex(file: string, limit: number): Promise<Set<string>> {
  const digests = new Set<string>();
  if (!fs.existsSync(file)) return digests;
  for await (const line of createInterface({ input: fs.createReadStream(file) })) {
    if (line === VOID) return new Set();
    if (digests.size < limit) digests.add(line);
  }
  return digests;
}

export class FileReuse {
  /** Taken from earlier loads so far. */
  bytes = 0;

  static async open({ index, earlier = [] }: Reuse): Promise<FileReuse> {
    const limit = MAX_REUSED_FILES / earlier.length;
    const known = await Promise.all(
      earlier.map(async ({ folder, index: file }) => ({ folder, digests: await readIndex(file, limit) })),
    );
    return new FileReuse(known, index === undefined ? undefined : fs.openSync(index, 'w', 0o600));
  }

  private constructor(
    private readonly earlier: readonly { readonly folder: string; readonly digests: ReadonlySet<string> }[],
    private readonly index?: number,
  ) {}

  /** Fills `fd` from an earlier load, or else by `download`. */
  async fill(file: SourceFile, fd: number, download: () => Promise<void>): Promise<void> {
    const digest = digestOf(file);
    const from = this.earlier.find(({ digests }) => digests.has(digest));
    if (!from || !(await this.copy(path.join(from.folder, file.path), fd, file.size))) await download();
    if (file.identity !== '') this.note(digest);
  }

  /** For a load in which one file took another's path, so that the index no longer says what is there. */
  voidIndex(): void {
    this.note(VOID);
  }

  private note(line: string): void {
    if (this.index !== undefined) fs.writeSync(this.index, `${line}\n`);
  }

  /** The earlier version may go at any time, and then the file is downloaded after all. */
  private async copy(file: string, fd: number, size: number): Promise<boolean> {
    const from = await fs.promises.open(file, fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW).catch(() => undefined);
    if (!from) return false;
    const buffer = Buffer.allocUnsafe(Math.min(size, CHUNK_BYTES));
    let at = 0;
    try {
      if ((await from.stat()).size !== size) return false;
      while (at < size) {
        const { bytesRead } = await from.read(buffer, 0, buffer.length, at);
        if (bytesRead === 0) return false;
        const written = await write(fd, buffer, 0, bytesRead, at);
        at += written.bytesWritten;
        this.bytes += written.bytesWritten;
      }
      return true;
    } finally {
      if (at < size) this.bytes -= at;
      await from.close();
    }
  }
}
