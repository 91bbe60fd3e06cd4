import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { setImmediate as settle } from 'node:timers/promises';
import fc from 'fast-check';
import { Connections } from '../../../../../../agent/features/pools/s3-loader/connections';
import { Addresses } from '../../../../../../agent/features/pools/s3-loader/s3/addresses';
import { WriteBuffer } from '../../../../../../agent/features/pools/s3-loader/write-buffer';
import { MIB, noise } from './bed';

describe('connections', () => {
  /** Asks for 1,000 requests, a hundred of each file, that end when they are told to. */
  function crowd(threads: number) {
    const connections = new Connections(threads);
    const running = [];
    for (let index = 0; index < 1000; index++) {
      const file = Math.floor(index / 100);
      void connections.use(file, () => new Promise((end) => running.push({ file, end })));
    }
    const count = () => settle().then(() => running.length);
    const endAll = () => {
      for (const { end } of running.splice(0)) end();
    };
    return { connections, running, count, endAll };
  }

  test('start in step with the threads, and grow to 250 only while those are short of bytes', async () => {
    expect(await crowd(16).count()).toBe(250);
    const { connections, count } = crowd(2);
    connections.adjust(1000 * MIB, 1);
    expect(await count()).toBe(32);
    for (let step = 0; step < 10; step++) connections.adjust(100 * MIB, 1);
    expect(await count()).toBe(250);
  });

  test('do not grow on a slow link, but do for small files', async () => {
    const { connections, count, endAll } = crowd(2);
    connections.adjust(MIB, 1);
    expect(await count()).toBe(32);
    endAll();
    await count();
    connections.adjust(MIB, 1);
    expect(await count()).toBe(64);
  });

  test('are shared among the oldest few files', async () => {
    const { running, count, endAll } = crowd(1);
    await count();
    endAll();
    await count();
    expect(new Set(running.map(({ file }) => file))).toEqual(new Set([0, 1, 2, 3]));
  });
});

test('addresses are collected, taken in turn and forgotten, and a failed lookup is made again', async () => {
  let now = 0;
  const resolve = jest.fn();
  const answer = (...hosts) => resolve.mockResolvedValue(hosts.map((it) => ({ address: `127.0.0.${it}`, family: 4 })));
  const addresses = new Addresses('s3', resolve, () => now);
  const firstChoices = async (length) =>
    (await Promise.all(Array.from({ length }, () => addresses.next()))).map(([{ address }]) => address.at(-1)).sort();

  resolve.mockRejectedValue(new Error('EAI_AGAIN'));
  await expect(addresses.next()).rejects.toThrow('EAI_AGAIN');
  answer(1, 2);
  expect(await firstChoices(4)).toEqual(['1', '1', '2', '2']);
  expect(resolve).toHaveBeenCalledTimes(2);
  answer(3);
  now += 2000;
  expect(await firstChoices(3)).toEqual(['1', '2', '3']);
  expect(await addresses.next()).toHaveLength(2);
  now += 100_000;
  expect(await firstChoices(2)).toEqual(['3', '3']);
});

describe('gathered writes', () => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'write-buffer-'));
  afterAll(() => fs.rmSync(folder, { recursive: true }));

  test('leave what separate ones would, however files take turns', () => {
    const content = noise(4 * MIB);
    const piece = fc.record({
      file: fc.nat(1),
      gap: fc.constantFrom(0, 0, 5),
      length: fc.integer({ min: 1, max: 600_000 }),
    });
    fc.assert(
      fc.property(fc.array(piece, { maxLength: 6 }), (pieces) => {
        const files = ['a', 'b'].map((name) => {
          const fd = fs.openSync(path.join(folder, name), 'w+');
          return { fd, buffer: new WriteBuffer(fd), expected: Buffer.alloc(content.length), end: 0 };
        });
        for (const { file, gap, length } of pieces) {
          const start = files[file].end + gap;
          files[file].end = start + length;
          files[file].buffer.write(content.subarray(start, start + length), start);
          content.copy(files[file].expected, start, start, start + length);
        }
        for (const { fd, buffer, expected, end } of files) {
          buffer.flush();
          expect(fs.readFileSync(fd).equals(expected.subarray(0, end))).toBe(true);
          fs.closeSync(fd);
        }
      }),
      { seed: 15, numRuns: 30 },
    );
  });

  test('fail for the file that could not be written, and not for the one that pushed it out', () => {
    const fds = [fs.openSync(__filename, 'r'), fs.openSync(path.join(folder, 'good'), 'w')];
    const [bad, good] = fds.map((fd) => new WriteBuffer(fd));
    bad.write(Buffer.from('lost'), 0);
    good.write(Buffer.from('kept'), 0);
    good.flush();
    expect(() => bad.flush()).toThrow('EBADF');
    expect(fs.readFileSync(path.join(folder, 'good'), 'utf8')).toBe('kept');
    for (const fd of fds) fs.closeSync(fd);
  });
});
