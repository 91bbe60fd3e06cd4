import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import * as net from 'node:net';
import * as path from 'node:path';
import * as tls from 'node:tls';
import { download } from '../../../../../../agent/features/pools/s3-loader/s3/connection';
import { serve } from '../../../../../sandbox/http/server';
import { MIB, noise, startLoaderBed, treeOf } from './bed';

test('content comes over TLS, and only from a server that is trusted', async () => {
  const bed = await startLoaderBed();
  const body = noise(17 * MIB);
  bed.put('file', body);
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => path.join(bed.parent, name));
  const subject = ['-subj', '/CN=sandbox', '-addext', 'subjectAltName=IP:127.0.0.1'];
  execFileSync('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-keyout', key, '-out', cert, ...subject], {
    stdio: 'ignore',
  });
  const front = tls.createServer({ key: fs.readFileSync(key), cert: fs.readFileSync(cert) }, (client) => {
    const back = net.connect(Number(new URL(bed.sandbox.endpoint).port), '127.0.0.1');
    client.on('error', () => back.destroy()).pipe(back);
    back.on('error', () => client.destroy()).pipe(client);
  });
  await once(front.listen(0, '127.0.0.1'), 'listening');
  const env = { AWS_ENDPOINT_URL: `https://127.0.0.1:${(front.address() as net.AddressInfo).port}` };

  try {
    // The listing fails first below, so the loader's own client is tried alone.
    const { port } = front.address() as net.AddressInfo;
    const request = { secure: true, host: '127.0.0.1', port, target: '/', headers: {} };
    const outcome = await download({ request, start: 0, expectedHeaders: {} }, () => undefined);
    expect(outcome).toMatchObject({ status: 0, broken: expect.stringContaining('self-signed') });
    expect(await bed.load({ env })).toMatchObject({ code: 1, stderr: expect.stringContaining('self-signed') });
    expect(await bed.load({ env: { ...env, NODE_EXTRA_CA_CERTS: cert } })).toMatchObject({ code: 0, stderr: '' });
    expect(bed.holds('file', body)).toBe(true);
  } finally {
    front.close();
  }
});

test('a bucket in another Region costs one redirect', async () => {
  const bed = await startLoaderBed();
  bed.put('one', '1');
  bed.put('two', '2');
  let redirects = 0;
  const front = await serve(async ({ method, url, headers }) => {
    if (!headers.authorization.includes('/us-east-1/')) {
      redirects++;
      const body = '<Error><Code>PermanentRedirect</Code></Error>';
      return { status: 301, headers: { 'x-amz-bucket-region': 'us-east-1' }, body };
    }
    const { authorization } = headers;
    const reply = await fetch(bed.sandbox.endpoint + url.pathname + url.search, { method, headers: { authorization } });
    return { status: reply.status, headers: Object.fromEntries(reply.headers), body: await reply.text() };
  });

  const result = await bed.load({ flags: ['--region', 'eu-west-1'], env: { AWS_ENDPOINT_URL: front.url } });
  await front.close();
  expect(result).toMatchObject({ code: 0, stderr: '' });
  expect(treeOf(bed.into)).toEqual({ one: '1', two: '2' });
  expect(redirects).toBe(1);
});
