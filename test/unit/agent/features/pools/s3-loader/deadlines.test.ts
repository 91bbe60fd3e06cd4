import { once } from 'node:events';
import * as fs from 'node:fs';
import * as http from 'node:http';
import type { AddressInfo } from 'node:net';
import * as os from 'node:os';
import * as path from 'node:path';
import { Bucket } from '../../../../../../agent/features/pools/s3-loader/s3/bucket';
import { download } from '../../../../../../agent/features/pools/s3-loader/s3/connection';
import { LEAST_BYTES } from '../../../../../../agent/features/pools/s3-loader/s3/deadline';
import { Threads } from '../../../../../../agent/features/pools/s3-loader/threads';

describe('S3', () => {
  const OBJECT = { key: 'file', size: 30 * LEAST_BYTES, etag: '"v1"' };
  const { AWS_ENDPOINT_URL } = process.env;
  let server: http.Server;
  afterEach(() => {
    process.env.AWS_ENDPOINT_URL = AWS_ENDPOINT_URL;
    server.close().closeAllConnections();
  });

  async function bucketThat(answer: http.RequestListener, patienceMs = 200) {
    server = http.createServer(answer);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    process.env.AWS_ENDPOINT_URL = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    return new Bucket('data', { region: 'us-east-1', maxAttempts: 2, patienceMs });
  }

  /** Sends the object's headers, and then `bytes` every `everyMs`. */
  function drip(bytes: number, everyMs = 10, status = 200): http.RequestListener {
    return (request, response) => {
      const [, start = '0', end] = /(\d+)-(\d+)/.exec(request.headers.range ?? '') ?? [];
      let left = OBJECT.size - Number(start);
      const range = end && { 'content-range': `bytes ${start}-${end}/${OBJECT.size}` };
      response.writeHead(status, { etag: OBJECT.etag, 'content-length': left, ...range }).flushHeaders();
      const timer = setInterval(() => {
        response.write(Buffer.alloc(Math.min(bytes, left), ' '));
        left -= Math.min(bytes, left);
      }, everyMs);
      response.on('close', () => clearInterval(timer));
    };
  }

  const list = (bucket: Bucket) => bucket.list('set/').next();
  const read = (bucket: Bucket) =>
    bucket.read(OBJECT, { start: 0, length: OBJECT.size }, (wanted) => download(wanted, () => undefined));

  test.each([
    ['a listing that stops after its headers', drip(0), list, 'no complete reply came in 0.2s'],
    ['a listing that trickles', drip(1), list, 'no complete reply'],
    ['a HEAD with no answer', () => undefined, (bucket) => bucket.head(OBJECT), 'no complete reply'],
    ['a refusal that trickles', drip(1, 10, 503), (bucket) => bucket.checkReadable(OBJECT), 'no complete reply'],
    ['content that stops after its headers', drip(0), read, 'nothing came in 0.2s'],
    ['content that trickles', drip(1), read, '(only \\d+ bytes|nothing) came in 0.2s'],
    ['an error that trickles in place of content', drip(1, 10, 500), read, 'nothing came'],
  ])('%s is given up', async (_, answer, call, cause) => {
    await expect(call(await bucketThat(answer))).rejects.toThrow(new RegExp(`s3://data/.* after 2 attempts: ${cause}`));
  });

  test('a connection that is cut after each byte is given up', async () => {
    const bucket = await bucketThat((request, response) => {
      drip(0)(request, response);
      response.write('x', () => response.destroy());
    });
    await expect(read(bucket)).rejects.toThrow('after 2 attempts');
  });

  test('content that keeps up its pace may outlast a deadline, in one request', async () => {
    const answer = jest.fn(drip(LEAST_BYTES, 50));
    await read(await bucketThat(answer, 1000));
    expect(answer).toHaveBeenCalledTimes(1);
  });

  test('a listing that goes round in a circle is given up', async () => {
    const page = '<ListBucketResult><NextContinuationToken>same</NextContinuationToken></ListBucketResult>';
    await expect(list(await bucketThat((_, response) => response.end(page), 5000))).rejects.toThrow('the same page');
  });
});

describe('a thread', () => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 's3-threads-'));
  afterAll(() => fs.rmSync(folder, { recursive: true }));

  function runOnThreadThat(onOrder: string, patienceMs?: number) {
    const script = path.join(folder, 'worker.js');
    const prelude = "const { parentPort } = require('node:worker_threads');";
    fs.writeFileSync(script, `${prelude} parentPort.on('message', ({ id, name }) => { ${onOrder} });`);
    return new Threads(1, { script, patienceMs }).run('digest', { fd: 0, algorithm: 'md5', start: 0, length: 0 });
  }

  test.each([
    ['throws', 'throw new Error("broken")', undefined, 'died: broken'],
    ['exits', 'process.exit(3)', undefined, 'exited with 3'],
    ['hangs', 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)', 240, 'has not answered for 0.24s'],
  ])('that %s fails its job with the cause', async (_, onOrder, patienceMs, cause) => {
    await expect(runOnThreadThat(onOrder, patienceMs)).rejects.toThrow(`a thread of the loader ${cause}`);
  });

  test('that answers may take long over a job', async () => {
    const finish = "() => { parentPort.postMessage({ id, output: 'sum' }); parentPort.close(); }";
    const onOrder = `if (name === 'ping') parentPort.postMessage({ id }); else setTimeout(${finish}, 1800)`;
    expect(await runOnThreadThat(onOrder, 1200)).toBe('sum');
  });
});
