import { createHash } from 'node:crypto';
import { combineCrcs, createCrc, type Digester, isCrc } from './crc';
import type { Headers } from './s3/connection';

/* The S3 User Guide's "Checking object integrity". */

/** As they are spelled in `x-amz-checksum-*` headers. */
const ALGORITHMS = ['crc32', 'crc32c', 'crc64nvme', 'sha1', 'sha256', 'sha512', 'md5'] as const;
export type Algorithm = (typeof ALGORITHMS)[number];

export interface Checksum {
  /** For messages. */
  readonly name: string;
  readonly algorithm: Algorithm;
  /** Hexadecimal, like all digests here. */
  readonly expected: string;
  /** If set, this is a digest of the digests of so many upload parts. */
  readonly parts?: number;
}

export interface Range {
  readonly start: number;
  readonly length: number;
}

export function createDigester(algorithm: Algorithm): Digester {
  return isCrc(algorithm) ? createCrc(algorithm) : createHash(algorithm);
}

/** What a whole object can be checked against, by the headers that S3 sent with it. */
export function checksumOf(headers: Headers): Checksum | undefined {
  const [, md5, etagParts] = /^"?([0-9a-f]{32})(?:-(\d+))?"?$/.exec(headers.etag ?? '') ?? [];
  const partsOf = (count: string | undefined) => (count === undefined ? undefined : Number(count));
  for (const algorithm of ALGORITHMS) {
    const [base64, ownParts] = headers[`x-amz-checksum-${algorithm}`]?.split('-') ?? [];
    if (!base64) continue;
    const parts = partsOf(ownParts ?? (headers['x-amz-checksum-type'] === 'COMPOSITE' ? etagParts : undefined));
    const expected = Buffer.from(base64, 'base64').toString('hex');
    return { name: `${algorithm.toUpperCase()} checksum`, algorithm, expected, parts };
  }
  // Under a KMS key, an ETag looks like an MD5 digest and is none.
  const isDigest = (headers['x-amz-server-side-encryption'] ?? 'AES256') === 'AES256';
  return md5 && isDigest ? { name: 'MD5 ETag', algorithm: 'md5', expected: md5, parts: partsOf(etagParts) } : undefined;
}

/** The object's checksum, from the digests of its consecutive pieces. */
export function combine(checksum: Checksum, pieces: readonly { digest: string; length: number }[]): string {
  const { algorithm, parts } = checksum;
  if (parts === undefined && isCrc(algorithm)) return combineCrcs(algorithm, pieces);
  const digests = pieces.map(({ digest }) => digest).join('');
  if (parts === undefined) return digests;
  const digester = createDigester(algorithm);
  digester.update(Buffer.from(digests, 'hex'));
  return digester.digest('hex');
}

export function split({ start, length }: Range, pieceLength: number): Range[] {
  return Array.from({ length: Math.ceil(length / pieceLength) }, (_, index) => ({
    start: start + index * pieceLength,
    length: Math.min(pieceLength, length - index * pieceLength),
  }));
}
