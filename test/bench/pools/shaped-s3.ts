import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { contentOf, SHAPES, type Shape } from './shapes';

/*
 * shaped-s3.ts SHAPE PORT KEY CERTIFICATE: serves one shape over TLS, in any bucket and under any prefix.
 * It stores nothing and checks no signature, to leave the cores to its readers.
 */

const PAGE_KEYS = 1000;
const [name, port, key, cert] = process.argv.slice(2);
const shape: Shape = SHAPES[name];

const hash = createHash('md5');
if (shape.isVerifiable) for (const piece of contentOf(0, shape.fileBytes)) hash.update(piece);
const etag = `"${hash.digest('hex')}"`;

function listing(query: URLSearchParams): string {
  const first = Number(query.get('continuation-token'));
  const next = Math.min(first + PAGE_KEYS, shape.files);
  const lines = [`<IsTruncated>${next < shape.files}</IsTruncated>`];
  if (next < shape.files) lines.push(`<NextContinuationToken>${next}</NextContinuationToken>`);
  for (let index = first; index < next; index++) {
    lines.push(
      `<Contents><Key>${query.get('prefix')}part-${`${index}`.padStart(5, '0')}</Key>`,
      `<LastModified>2025-06-01T00:00:00.000Z</LastModified><ETag>${etag.replaceAll('"', '&quot;')}</ETag>`,
      `<Size>${shape.fileBytes}</Size><StorageClass>STANDARD</StorageClass></Contents>`,
    );
  }
  return `<ListBucketResult>${lines.join('')}</ListBucketResult>`;
}

async function sendContent(response: ServerResponse, start: number, end: number): Promise<void> {
  let dueAt = performance.now();
  for (const piece of contentOf(start, end)) {
    if (shape.bytesPerSecond) {
      dueAt += (1000 * piece.length) / shape.bytesPerSecond;
      await sleep(Math.max(dueAt - performance.now(), 0));
    }
    if (await new Promise((written) => response.write(piece, written))) return;
  }
}

async function answer({ url, method, headers }: IncomingMessage, response: ServerResponse): Promise<void> {
  if (shape.waitMs) await sleep(shape.waitMs);
  const query = new URLSearchParams(url.split('?')[1]);
  if (query.has('list-type')) return void response.end(listing(query));

  const [, first = 0, last = shape.fileBytes] = /^bytes=(\d+)-(\d+)$/.exec(headers.range ?? '') ?? [];
  const [start, end] = [Number(first), Math.min(Number(last) + 1, shape.fileBytes)];
  response.setHeader('etag', etag).setHeader('content-length', end - start);
  response.setHeader('x-amz-server-side-encryption', shape.isVerifiable ? 'AES256' : 'aws:kms');
  if (headers.range) response.writeHead(206, { 'content-range': `bytes ${start}-${end - 1}/${shape.fileBytes}` });
  if (method === 'GET') await sendContent(response, start, end);
  response.end();
}

createServer({ key: fs.readFileSync(key), cert: fs.readFileSync(cert) }, answer).listen({
  host: '127.0.0.1',
  port: Number(port),
  backlog: 1024,
});
