import { createHash, createHmac } from 'node:crypto';
import { once } from 'node:events';
import * as http from 'node:http';
import type { AddressInfo } from 'node:net';
import { Bucket } from '../../../../../../agent/features/pools/s3-loader/s3/bucket';
import { download } from '../../../../../../agent/features/pools/s3-loader/s3/connection';

/* The sandbox checks no signature. This server does, by the S3 API Reference's "Signature calculations". */

function isWellSigned({ method, url, headers }: http.IncomingMessage): boolean {
  const [, scope, names, signature] = /Credential=\w+\/(\S+), SignedHeaders=(\S+), Signature=(\w+)/.exec(
    headers.authorization,
  );
  const [target, query = ''] = url.split('?');
  const percent = (sign: string) => Buffer.from(sign).toString('hex').toUpperCase().replace(/../g, '%$&');
  const canonical = [
    method,
    decodeURIComponent(target).replace(/[^\w.~/-]/gu, percent),
    query.split('&').sort().join('&'),
    ...names.split(';').map((name) => `${name}:${headers[name]}`),
    '',
    names,
    headers['x-amz-content-sha256'],
  ].join('\n');
  const text = ['AWS4-HMAC-SHA256', headers['x-amz-date'], scope, createHash('sha256').update(canonical).digest('hex')];
  let key = Buffer.from(`AWS4${process.env.AWS_SECRET_ACCESS_KEY}`);
  for (const part of [...scope.split('/'), text.join('\n')]) key = createHmac('sha256', key).update(part).digest();
  const isCovered = (name: string) => !name.startsWith('x-amz-') || names.split(';').includes(name);
  return key.toString('hex') === signature && Object.keys(headers).every(isCovered);
}

const { AWS_ENDPOINT_URL } = process.env;
let server: http.Server;
afterEach(() => {
  process.env.AWS_ENDPOINT_URL = AWS_ENDPOINT_URL;
  server.close().closeAllConnections();
});

test.each([
  ['a listing', (bucket) => bucket.list('').next()],
  ['a HEAD', (bucket) => bucket.find('a b/(c)')],
])('GETs that follow %s are signed for their key and payer, and by the clock of S3', async (_, first) => {
  const served = [];
  let skewMs = 0;
  server = http.createServer((request, response) => {
    const { url, method, headers } = request;
    const now = Date.now() + skewMs;
    const signedAt = Date.parse(`${headers['x-amz-date']}`.replace(/(....)(..)(..T..)(..)/, '$1-$2-$3:$4:'));
    const refuse = (code: string) => response.writeHead(403).end(`<Error><Code>${code}</Code></Error>`);
    response.setHeader('date', new Date(now).toUTCString());
    if (!isWellSigned(request) || !headers['x-amz-request-payer']) return refuse('SignatureDoesNotMatch');
    if (Math.abs(signedAt - now) > 15 * 60_000) return refuse('RequestTimeTooSkewed');
    if (url.includes('list-type')) return response.end('<ListBucketResult></ListBucketResult>');
    if (method === 'GET') served.push(decodeURIComponent(url));
    return response.writeHead(200, { etag: '"v1"', 'content-length': 1 }).end('x');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  process.env.AWS_ENDPOINT_URL = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const bucket = new Bucket('data', { region: 'us-east-1', maxAttempts: 2, requesterPays: true });
  await first(bucket);

  const keys = ['plain', "a b+c/100%25?#&!'()*~", '/x//../基因🧬'];
  for (const key of keys) {
    // The name is looked up, which an address is not.
    await bucket.read({ key, size: 1, etag: '"v1"' }, { start: 0, length: 1 }, (wanted) =>
      download({ ...wanted, request: { ...wanted.request, host: 'localhost' } }, () => undefined),
    );
    skewMs += 3_600_000;
  }
  expect(served).toEqual(keys.map((key) => `/data/${key}`));
});
