import fc from 'fast-check';
import { checksumOf } from '../../../../../../agent/features/pools/s3-loader/checksum';
import { type CrcName, combineCrcs, createCrc } from '../../../../../../agent/features/pools/s3-loader/crc';
import { ResponseReader } from '../../../../../../agent/features/pools/s3-loader/s3/connection';
import { parseSource, SourceListing } from '../../../../../../agent/features/pools/s3-loader/source-listing';
import { digestOf } from '../../../../../sandbox/services/s3-objects';

const SEEDED = { seed: 5, numRuns: 200 };

describe('keys', () => {
  function place(keys: string[], { url = 's3://data/set/', size = 0 } = {}) {
    const listing = new SourceListing(parseSource(url), Infinity);
    const inListedOrder = keys.toSorted((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
    return inListedOrder.map((key) => listing.add({ key, size, etag: '' }).path);
  }

  test.each([
    ['set/../x', 'the segment ".."'],
    ['set/a/..', 'the segment ".."'],
    ['set//../x', 'leads out of the pool'],
    ['set/a/../../set/x', 'leads out of the pool'],
    ['set/a/.', 'the segment "." for a name'],
    ['set/a\0b', 'a NUL character'],
    [`set/${'é'.repeat(128)}`, 'a segment of 256 bytes'],
  ])('%j is refused', (key, flaw) => {
    expect(() => place([key])).toThrow(flaw);
  });

  test('a trailing slash makes a folder, unless there are bytes that would be lost', () => {
    expect(place(['set/', 'set/a/'])).toEqual(['', 'a']);
    expect(() => place(['set/a/'], { size: 3 })).toThrow('ends in a slash, which makes it a folder, but holds 3 bytes');
  });

  test('one object keeps its last segment, and a whole bucket its keys', () => {
    expect(place(['a/b%20c'], { url: 's3://data/a/b%20c' })).toEqual(['b%20c']);
    expect(place(['a/b'], { url: 's3://data/' })).toEqual(['a/b']);
    expect(() => place(['a/..'], { url: 's3://data/a/..' })).toThrow('the segment ".."');
  });

  test('a key that is both file and folder is found wherever the two fall in the listing', () => {
    const segment = fc.constantFrom('a', 'a.b', 'a b', 'a0', 'é');
    const key = fc.tuple(fc.array(segment, { minLength: 1, maxLength: 3 }), fc.constantFrom('', '', '/'));
    const listing = fc.uniqueArray(key.map(([segments, end]) => `set/${segments.join('/')}${end}`));
    fc.assert(
      fc.property(listing, (keys) => {
        const files = keys.filter((each) => !each.endsWith('/'));
        const clashes = files.some((file) => files.some((other) => other.startsWith(`${file}/`)));
        if (clashes) expect(() => place(keys)).toThrow('to be a folder, and that key is a file');
        else expect(place(keys)).toHaveLength(keys.length);
      }),
      SEEDED,
    );
  });
});

describe('checksums', () => {
  function crcOf(name: CrcName, ...pieces: Uint8Array[]): string {
    const crc = createCrc(name);
    for (const piece of pieces) crc.update(piece);
    return crc.digest('hex');
  }

  // Each CRC's published check value, which is that of "123456789".
  test.each([
    ['crc32', 'cbf43926'],
    ['crc32c', 'e3069283'],
    ['crc64nvme', 'ae8b14860a799888'],
  ] as const)('%s is the same whole, streamed and combined from pieces', (name, check) => {
    expect(crcOf(name, Buffer.from('123456789'))).toBe(check);
    fc.assert(
      fc.property(fc.array(fc.uint8Array({ minLength: 1, maxLength: 300, size: 'max' })), (pieces) => {
        const expected = digestOf(name, Buffer.concat(pieces)).toString('hex');
        const summed = pieces.map((piece) => ({ digest: crcOf(name, piece), length: piece.length }));
        expect([crcOf(name, ...pieces), combineCrcs(name, summed)]).toEqual([expected, expected]);
      }),
      { ...SEEDED, numRuns: 30 },
    );
  });

  test('the headers decide what is checked', () => {
    const md5 = 'ab'.repeat(16);
    const etag = `"${md5}-3"`;
    const crc32 = { etag, 'x-amz-checksum-crc32': 'AAAAAQ==' };
    expect(checksumOf(crc32)).toMatchObject({ algorithm: 'crc32', expected: '00000001', parts: undefined });
    expect(checksumOf({ ...crc32, 'x-amz-checksum-type': 'COMPOSITE' })).toMatchObject({ parts: 3 });
    expect(checksumOf({ etag, 'x-amz-checksum-xxhash3': 'AA==' })).toMatchObject({ expected: md5, parts: 3 });
    expect(checksumOf({ etag, 'x-amz-server-side-encryption': 'aws:kms:dsse' })).toBeUndefined();
    expect(checksumOf({ etag: '"opaque"' })).toBeUndefined();
  });
});

describe('responses', () => {
  function read(response: string, cuts: number[] = []) {
    const file = Buffer.alloc(12, '_');
    const expectedHeaders = { 'content-length': '8', etag: '"v1"' };
    const reader = new ResponseReader({ start: 2, expectedHeaders }, (data, position) => data.copy(file, position));
    const bytes = Buffer.from(response);
    const starts = [...new Set([0, ...cuts.map((cut) => cut % bytes.length)])].sort((a, b) => a - b);
    const isOver = starts.some((start, index) => reader.take(bytes.subarray(start, starts[index + 1])));
    return { isOver, file: file.toString(), ...reader.outcome };
  }
  const head = (etag = '"v1"', length = 8) =>
    `HTTP/1.1 206 Partial Content\r\nETag: ${etag}\r\nContent-Length:${length}\r\n\r\n`;

  test('content and errors are read the same in any pieces', () => {
    const chunked =
      'HTTP/1.1 503 Slow Down\r\nTransfer-Encoding: chunked\r\n\r\n4\r\n<é>\r\na\r\n0123456789\r\n0\r\n\r\n';
    fc.assert(
      fc.property(fc.array(fc.nat(200), { maxLength: 60, size: 'max' }), (cuts) => {
        expect(read(`${head()}ab\r\n\r\ncd`, cuts)).toMatchObject({ isOver: true, file: '__ab\r\n\r\ncd__' });
        expect(read(chunked, cuts)).toMatchObject({ isOver: true, status: 503, text: '<é>0123456789', received: 0 });
      }),
      SEEDED,
    );
  });

  test.each([
    ['another version', `${head('"v2"')}12345678`, 'etag is "v2", not "v1"'],
    ['another length', `${head('"v1"', 9)}123456789`, 'content-length is 9, not 8'],
    ['more than it announces', `${head()}123456789`, 'longer than its content-length'],
    ['another protocol', 'SSH-2.0\r\n\r\n', 'not HTTP'],
    ['an endless head', 'x'.repeat(70_000), 'not one that S3 sends'],
  ])('nothing is stored from %s', (_, response, cause) => {
    expect(read(response)).toMatchObject({
      isOver: true,
      file: '_'.repeat(12),
      broken: expect.stringContaining(cause),
    });
  });
});
