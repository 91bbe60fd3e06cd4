import * as fs from 'node:fs';
import * as path from 'node:path';
import { ApiError } from '../../../../../sandbox/api';
import { MAY_READ, MIB, noise, startLoaderBed, treeOf } from './bed';

/* The bundled loader against the sandbox's S3. An object above 16 MiB is read in ranges. */

const LARGE = noise(17 * MIB + 5);
const SUCCESS = { code: 0, stderr: '' };

test('a prefix becomes a tree, whatever characters its keys have', async () => {
  const bed = await startLoaderBed();
  const files = {
    'a b/c + d.txt': 'spaces',
    '100%25 & <more>?#': 'signs',
    'géno\u0301me/基因组🧬': 'unicode',
    '$(reboot) `id` \'"\\': 'shell',
    'tab\tand\u0001': 'control',
    '...': 'dots',
    '-rf': 'dash',
    nothing: '',
    'empty folder/': '',
  };
  for (const [name, text] of Object.entries({ ...files, '': '' })) bed.put(name, text);
  bed.sandbox.s3.put('data', 'settings', 'beside the prefix');

  const { events, ...result } = await bed.load();
  expect(result).toEqual(SUCCESS);
  expect(treeOf(bed.into)).toEqual({ ...files, 'a b/': '', 'géno\u0301me/': '' });
  expect(events[0]).toEqual({ event: 'planned', files: 8, bytes: 0, totalBytes: 38 });
  expect(events.at(-1)).toEqual({ event: 'done', files: 8, bytes: 38, totalBytes: 38, checksummedBytes: 38 });
});

test('one object needs no right to list, and is presized and read in pinned ranges', async () => {
  const bed = await startLoaderBed([MAY_READ]);
  bed.put('deep/weights.bin', LARGE);
  const sizes = [];
  bed.sandbox.s3.onGet = () => void sizes.push(fs.statSync(path.join(bed.into, 'weights.bin')).size);

  expect(await bed.load({ source: 's3://data/set/deep/weights.bin' })).toMatchObject(SUCCESS);
  expect(bed.holds('weights.bin', LARGE)).toBe(true);
  expect(sizes).toEqual([LARGE.length, LARGE.length]);
  expect(bed.inputsOf('GetObject').map(({ IfMatch }) => IfMatch)).toEqual(Array(2).fill(expect.stringMatching(/^"/)));
});

test('folders get the mode, files its read and write bits, and both the owner', async () => {
  const bed = await startLoaderBed();
  bed.put('a/b/file', 'text');
  const [uid, gid] = process.getuid() === 0 ? [1234, 5678] : [process.getuid(), process.getgid()];

  expect(await bed.load({ flags: ['--uid', `${uid}`, '--gid', `${gid}`, '--mode', '770'] })).toMatchObject(SUCCESS);
  const found = ['a', 'a/b', 'a/b/file'].map((name) => fs.statSync(path.join(bed.into, name)));
  expect(found.map((stat) => [stat.uid, stat.gid, stat.mode & 0o7777])).toEqual(
    [0o770, 0o770, 0o660].map((mode) => [uid, gid, mode]),
  );
});

test('a plan touches nothing and reads one byte', async () => {
  const bed = await startLoaderBed();
  bed.put('file', 'text');
  fs.rmdirSync(bed.into);

  expect(await bed.load({ flags: ['--plan-only'] })).toEqual({
    ...SUCCESS,
    events: [{ event: 'planned', files: 1, bytes: 0, totalBytes: 4 }],
  });
  expect(treeOf(bed.parent)).toEqual({});
  expect(bed.inputsOf('GetObject').map(({ Range }) => Range)).toEqual(['bytes=0-0']);
});

test('broken connections are resumed where they broke, and throttling and lost replies are outlasted', async () => {
  const bed = await startLoaderBed();
  const small = noise(1000, 1);
  bed.put('large', LARGE);
  bed.put('small', small);
  bed.sandbox.faults.inject({ kind: 'throttle', action: 's3:ListObjectsV2', times: 1 });
  bed.sandbox.faults.inject({ kind: 'outage', action: 's3:HeadObject', times: 1 });
  bed.sandbox.faults.inject({ kind: 'throttle', action: 's3:GetObject', times: 1 });
  bed.sandbox.faults.inject({ kind: 'lost-reply', action: 's3:GetObject', times: 1 });
  // More breaks than a request has attempts: one that made progress does not count.
  bed.sandbox.s3.onGet = ({ Key }) => ({ cutAfter: Key === 'set/small' ? 200 : 5 * MIB });

  const { events, ...result } = await bed.load();
  expect(result).toEqual(SUCCESS);
  expect([bed.holds('large', LARGE), bed.holds('small', small)]).toEqual([true, true]);
  expect(events.at(-1).bytes).toBe(LARGE.length + small.length);
  const resumed = bed.inputsOf('GetObject').filter(({ Key, Range }) => Key === 'set/small' && Range);
  expect(resumed.map(({ Range }) => Range)).toEqual([200, 400, 600, 800].map((start) => `bytes=${start}-999`));
});

test('every kind of checksum accepts the right bytes and catches a wrong one, which is read again', async () => {
  const bed = await startLoaderBed();
  const small = noise(3000);
  const uploads = {
    etag: [small, {}],
    'etag-large': [LARGE, {}],
    'etag-parts': [LARGE, { parts: [8 * MIB, 8 * MIB, MIB + 5] }],
    'etag-one-part': [small, { parts: [3000] }],
    'etag-unequal-parts': [small, { parts: [1000, 1500, 500] }],
    'etag-short-first-part': [small, { parts: [100, 2900] }],
    'crc64nvme-large': [LARGE, { kms: true, checksum: 'crc64nvme', parts: [9 * MIB, 8 * MIB + 5] }],
    'crc32-parts': [small, { kms: true, checksum: 'crc32', composite: true, parts: [2000, 1000] }],
    'sha256-parts': [small, { kms: true, checksum: 'sha256', composite: true, parts: [2000, 1000] }],
    ...Object.fromEntries(
      ['crc32', 'crc32c', 'crc64nvme', 'sha1', 'sha256', 'sha512', 'md5'].map((checksum) => [
        checksum,
        [small, { kms: true, checksum }],
      ]),
    ),
  };
  for (const [name, [body, upload]] of Object.entries(uploads)) bed.put(name, body, upload);
  const unspoiled = new Set(Object.keys(uploads).map((name) => `set/${name}`));
  bed.sandbox.s3.onGet = ({ Key }) => (unspoiled.delete(Key) ? { corruptAt: 2500 } : undefined);

  const { events, ...result } = await bed.load();
  expect(result).toEqual(SUCCESS);
  expect(unspoiled.size).toBe(0);
  expect(Object.keys(uploads).filter((name) => !bed.holds(name, uploads[name][0]))).toEqual([]);
  const [{ totalBytes }] = events;
  expect(events.at(-1)).toMatchObject({ bytes: totalBytes, checksummedBytes: totalBytes });
});

test('an ETag under a KMS key is not taken for a digest', async () => {
  const bed = await startLoaderBed();
  bed.put('secret', 'text', { kms: true });
  const { events, ...result } = await bed.load();
  expect(result).toEqual(SUCCESS);
  expect(events.at(-1)).toMatchObject({ bytes: 4, checksummedBytes: 0 });
  expect(treeOf(bed.into)).toEqual({ secret: 'text' });
});

test('a request that S3 timed out is sent again', async () => {
  const bed = await startLoaderBed();
  bed.put('file', 'text');
  bed.sandbox.s3.onGet = () => {
    bed.sandbox.s3.onGet = undefined;
    throw new ApiError('RequestTimeout', 'The connection was idle.');
  };
  expect(await bed.load()).toMatchObject(SUCCESS);
  expect(treeOf(bed.into)).toEqual({ file: 'text' });
});
