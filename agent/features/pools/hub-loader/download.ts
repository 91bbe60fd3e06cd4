import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { promisify } from 'node:util';
import { type Answer, type Hub, Refusal } from './hub';
import { type Patience, persevere } from './patience';
import type { HubFile } from './repository';

export const CONNECTIONS = 32;
const DOWNLOADS_OF_A_FILE = 2;
const HASH_CHUNK_BYTES = 2 ** 20;

const read = promisify(fs.read);
const write = promisify(fs.write);

interface Part {
  readonly start: number;
  readonly end: number;
}

/** Follows a file's redirect once for all its ranges, since the Hub counts those requests and its CDN does not. */
class FileAddress {
  private first?: Promise<unknown>;
  private resolved?: URL;

  constructor(
    private readonly hub: Hub,
    private readonly url: URL,
  ) {}

  async get(range: string): Promise<IncomingMessage> {
    if (this.first) await this.first;
    const asking = this.ask(range);
    this.first ??= asking.catch(() => {});
    return (await asking).response;
  }

  private async ask(range: string): Promise<Answer> {
    const { resolved } = this;
    try {
      if (resolved) return await this.hub.get(resolved, range);
    } catch (error) {
      this.resolved = undefined;
      // A signed address expires.
      if (!(error instanceof Refusal)) throw error;
    }
    const answer = await this.hub.get(this.url, range);
    this.resolved = answer.url;
    return answer;
  }
}

/** Fills files by parallel ranges, and checks each against its digest. */
export class Downloader {
  bytes = 0;
  private free = CONNECTIONS;
  private readonly waiting: (() => void)[] = [];

  constructor(
    private readonly hub: Hub,
    private readonly patience: Patience,
    private readonly partBytes: number,
  ) {}

  async download(file: HubFile, url: URL, fd: number): Promise<void> {
    const parts = Array.from({ length: Math.ceil(file.size / this.partBytes) }, (_, index) => ({
      start: index * this.partBytes,
      end: Math.min((index + 1) * this.partBytes, file.size),
    }));
    for (let attempt = 1; ; attempt++) {
      const address = new FileAddress(this.hub, url);
      const arrivals = parts.map((part) => this.inTurn(() => this.fetchPart(file, address, part, fd)));
      const [digest] = await Promise.all([digestOf(file, fd, arrivals), ...arrivals]);
      if (digest === file.digest) return;
      this.bytes -= file.size;
      if (attempt < DOWNLOADS_OF_A_FILE) continue;
      throw new Error(
        `${JSON.stringify(file.path)} arrived with the ${file.isLfs ? 'SHA-256' : 'git id'} ${digest}, and the commit ` +
          `has ${file.digest}; it was downloaded ${attempt} times, so check the mirror or proxy on the way`,
      );
    }
  }

  private async inTurn<T>(work: () => Promise<T>): Promise<T> {
    if (this.free-- <= 0) await new Promise<void>((resolve) => this.waiting.push(resolve));
    try {
      this.patience.signal.throwIfAborted();
      return await work();
    } finally {
      this.free++;
      this.waiting.shift()?.();
    }
  }

  private async fetchPart(file: HubFile, address: FileAddress, part: Part, fd: number): Promise<Part> {
    let at = part.start;
    const resume = async () => {
      const response = await address.get(`bytes=${at}-${part.end - 1}`);
      try {
        let position = startOf(response, file, part, at);
        for await (const chunk of response) {
          const from = position;
          position += chunk.length;
          if (position > part.end) throw new Refusal('more bytes arrived than the commit has');
          while (at < position) {
            const { bytesWritten } = await write(fd, chunk, at - from, position - at, at).catch(cannotStore);
            at += bytesWritten;
            this.bytes += bytesWritten;
          }
        }
        if (at < part.end) throw new Error('the answer ended early');
      } catch (error) {
        response.destroy();
        if (at < part.end || error instanceof Refusal) throw error;
      }
    };
    await persevere(`load ${JSON.stringify(file.path)}`, this.patience, resume, () => at);
    return part;
  }
}

function cannotStore(error: Error): never {
  throw new Refusal(`it cannot be stored: ${error.message}`);
}

/** Where in the file an answer begins. A server may pass over the range, and send all of the file. */
function startOf({ statusCode, headers }: IncomingMessage, file: HubFile, part: Part, asked: number): number {
  const [, start, total] = /^bytes (\d+)-\d+\/(\d+)?/.exec(headers['content-range'] ?? '') ?? [];
  const size = Number((statusCode === 200 ? headers['content-length'] : total) ?? file.size);
  if (size !== file.size) throw new Refusal(`it has ${size} bytes, and the commit says ${file.size}`);
  if (statusCode === 206 && Number(start) === asked) return asked;
  if (statusCode === 200 && part.end - part.start === file.size) return 0;
  throw new Refusal('the server does not send the range that is asked for');
}

/** Reads back what was stored, part by part, while later parts still arrive. */
async function digestOf({ isLfs, size }: HubFile, fd: number, arrivals: readonly Promise<Part>[]): Promise<string> {
  const hash = isLfs ? createHash('sha256') : createHash('sha1').update(`blob ${size}\0`);
  const buffer = Buffer.allocUnsafe(Math.min(size, HASH_CHUNK_BYTES));
  for (const arrival of arrivals) {
    const { start, end } = await arrival;
    for (let at = start; at < end; ) {
      const { bytesRead } = await read(fd, buffer, 0, Math.min(buffer.length, end - at), at);
      if (bytesRead === 0) throw new Error('a file was cut short while it was being loaded');
      hash.update(buffer.subarray(0, bytesRead));
      at += bytesRead;
    }
  }
  return hash.digest('hex');
}
