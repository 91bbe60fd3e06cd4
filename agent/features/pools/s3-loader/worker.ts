import * as fs from 'node:fs';
import { setImmediate as yieldToSockets } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import { type Algorithm, createDigester, type Range } from './checksum';
import { type Download, download, type Outcome, prepareTls } from './s3/connection';
import { WriteBuffer } from './write-buffer';

/* A thread of the loader. Every byte passes through one of these, and none through the main thread. */

/** Small enough to stay in a core's cache between being read and being summed. */
const scratch = Buffer.allocUnsafeSlow(256 * 1024);

/** The bytes that this thread has received, for the main thread to read. */
const received = workerData as Float64Array;

const jobs = {
  ping: async () => undefined,

  prepare: async () => void prepareTls(),

  async download({ fd, ...wanted }: Download & { fd: number }): Promise<Outcome> {
    const buffer = new WriteBuffer(fd);
    const outcome = await download(wanted, (data, position) => {
      buffer.write(data, position);
      received[0] = (received[0] ?? 0) + data.length;
    });
    buffer.flush();
    return outcome;
  },

  async digest({ fd, algorithm, start, length }: Range & { fd: number; algorithm: Algorithm }): Promise<string> {
    const digester = createDigester(algorithm);
    for (let done = 0; done < length; ) {
      if (done > 0) await yieldToSockets();
      const count = fs.readSync(fd, scratch, 0, Math.min(scratch.length, length - done), start + done);
      if (count === 0) throw new Error('a file was cut short while it was being verified');
      digester.update(scratch.subarray(0, count));
      done += count;
    }
    return digester.digest('hex');
  },
};

export type Jobs = typeof jobs;

export interface Order {
  readonly id: number;
  readonly name: keyof Jobs;
  readonly input: unknown;
}

export interface Result {
  readonly id: number;
  readonly output?: unknown;
  readonly error?: unknown;
}

parentPort?.on('message', ({ id, name, input }: Order) => {
  jobs[name](input as never).then(
    (output) => parentPort?.postMessage({ id, output } satisfies Result),
    (error) => parentPort?.postMessage({ id, error } satisfies Result),
  );
});
