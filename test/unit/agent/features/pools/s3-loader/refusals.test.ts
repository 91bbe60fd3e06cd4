import * as fs from 'node:fs';
import * as path from 'node:path';
import { MAY_LIST, MAY_READ, MIB, noise, startLoaderBed, treeOf } from './bed';

const PLAN_ONLY = ['--plan-only'];

function expectFailure({ code, events, stderr }, cause: string | RegExp): void {
  expect(stderr).toMatch(cause);
  expect(stderr).toMatch(/^.+\n$/);
  expect(code).toBe(1);
  expect(events.map(({ event }) => event)).not.toContain('done');
}

describe('before loading', () => {
  test('a source is measured in whole pages, and refused with both sizes', async () => {
    const bed = await startLoaderBed();
    bed.put('large', Buffer.alloc(MIB - 4096));
    bed.put('tiny-1', 'x');
    expect(await bed.load({ capacity: MIB, flags: PLAN_ONLY })).toMatchObject({ code: 0 });

    bed.put('tiny-2', 'x');
    expectFailure(await bed.load({ capacity: MIB }), /needs 2 MiB \(1052672 bytes.* holds 1 MiB \(1048576 bytes\)/);
    expect(treeOf(bed.into)).toEqual({});
  });

  test('a key that would leave the pool stops the whole load', async () => {
    const bed = await startLoaderBed();
    bed.put('fine', 'text');
    bed.put('z/../../outside', 'text');
    expectFailure(await bed.load(), 'key "set/z/../../outside" in s3://data cannot be a path in a pool');
    expect(treeOf(bed.parent)).toEqual({ 'pool/': '' });
  });

  test.each([
    ['a prefix with only a folder marker', 's3://data/set/empty/', /no files under s3:\/\/data\/set\/empty\//],
    ['a prefix without its slash', 's3://data/set/empty', /does not exist.*end it with a slash/],
    ['a prefix that was not granted', 's3://data/other/', /access to list s3:\/\/data\/other\/ is denied; grant/],
    ['an object that was not granted', 's3://data/other/file', /denied, or it does not exist/],
    ['an archived object', 's3://data/set/cold/', /set\/cold\/file is archived; restore it/],
    ['what is no S3 URL', 's3://data', /is not an S3 URL/],
  ])('a plan refuses %s', async (_, source, cause) => {
    const bed = await startLoaderBed();
    bed.put('empty/', '');
    bed.put('cold/file', 'text', { archived: true });
    expectFailure(await bed.load({ source, flags: PLAN_ONLY }), cause);
  });

  test('a role that may list but not read is found out by the plan, and by the load', async () => {
    const bed = await startLoaderBed([MAY_LIST]);
    bed.put('two\nlines', 'text');
    const cause = /access to read s3:\/\/data\/set\/two\\nlines is denied.*s3:GetObject/;
    expectFailure(await bed.load({ flags: PLAN_ONLY }), cause);
    expectFailure(await bed.load(), cause);
    expect(bed.inputsOf('GetObject')).toHaveLength(2);
  });

  test('a bucket that does not exist is named', async () => {
    const bed = await startLoaderBed([MAY_READ, MAY_LIST]);
    expectFailure(await bed.load(), 'the bucket of s3://data/set/ does not exist');
  });

  test('a folder with something in it is left alone', async () => {
    const bed = await startLoaderBed();
    bed.put('link/file', 'text');
    fs.symlinkSync('..', path.join(bed.into, 'link'));
    expectFailure(await bed.load(), 'is not empty');
    expect(fs.readdirSync(bed.parent)).toEqual(['pool']);
  });
});

describe('midway', () => {
  test.each([
    ['changed', (bed) => bed.put('file', noise(1000, 2))],
    ['was deleted', (bed) => bed.sandbox.s3.delete('data', 'set/file')],
  ])('an object that %s is not pieced together', async (what, change) => {
    const bed = await startLoaderBed();
    // Without a checksum, nothing but the pin can notice.
    bed.put('file', noise(1000, 1), { kms: true });
    bed.sandbox.s3.onGet = ({ Range }) => (Range ? void change(bed) : { cutAfter: 500 });
    expectFailure(await bed.load(), `s3://data/set/file ${what} while it was being loaded`);
  });

  test('a prefix that changes after the plan fails the load', async () => {
    const bed = await startLoaderBed();
    // The second page is listed only once the first is being read.
    for (let index = 0; index < 1000; index++) bed.put(`file-${index}`, index === 0 ? 'text' : '');
    bed.put('last', '');
    bed.sandbox.s3.onGet = () => void bed.put('later', '');
    for (let index = 0; index < 300; index++) bed.put(`file-0-${index}`, 'text');
    expectFailure(await bed.load(), 's3://data/set/ changed while it was being loaded');
  });

  test('a connection that never gets anywhere is given up', async () => {
    const bed = await startLoaderBed();
    bed.put('file', 'text');
    bed.sandbox.s3.onGet = () => ({ cutAfter: 0 });
    expectFailure(await bed.load(), 'cannot read s3://data/set/file after 3 attempts: the connection was closed');
  });

  test('bytes that are wrong twice fail with both digests', async () => {
    const bed = await startLoaderBed();
    bed.put('file', '123456789', { checksum: 'crc32' });
    bed.sandbox.s3.onGet = () => ({ corruptAt: 4 });
    expectFailure(await bed.load(), /read twice and does not match its CRC32 checksum: S3 has cbf43926 .* give \w{8};/);
  });

  test('the loader ends when nobody reads its progress any more', async () => {
    const bed = await startLoaderBed();
    bed.put('file', 'text');
    bed.sandbox.s3.onGet = () => ({ cutAfter: 0 });
    const { child, ended } = bed.start({ env: { AWS_MAX_ATTEMPTS: '1000' } });
    child.stdout.once('data', () => child.stdout.destroy());
    expectFailure(await ended, 'EPIPE');
  });
});
