import assert from 'node:assert/strict';
import { once } from 'node:events';
import * as fs from 'node:fs';
import * as net from 'node:net';
import * as os from 'node:os';
import * as path from 'node:path';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { Service } from '../../host/bed/service';
import { requireIsolation } from '../../host/isolation';

export const REGISTRY_PROGRAM = '/usr/bin/docker-registry';
/** The network is this run's own, so fixed ports are free. */
export const PORTS = { registry: 5001, slowRegistry: 5000, slowS3: 8334 };
/** The bed gives each node an address of its own in place of 127.0.0.1. */
export const SLOW_HOST = '127.0.0.2';
export const JOB_IMAGE = `${SLOW_HOST}:${PORTS.slowRegistry}/job:1`;

export function startRegistry(): Promise<Service> {
  requireIsolation();
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'registry-'));
  const address = `127.0.0.1:${PORTS.registry}`;
  const config = path.join(folder, 'config.yml');
  const storage = { filesystem: { rootdirectory: path.join(folder, 'data') } };
  fs.writeFileSync(config, JSON.stringify({ version: '0.1', storage, http: { addr: address } }));
  return Service.start([REGISTRY_PROGRAM, 'serve', config], {
    log: path.join(folder, 'log'),
    env: { PATH: process.env.PATH, AWS_EC2_METADATA_DISABLED: 'true' },
    probe: async () => assert((await fetch(`http://${address}/v2/`)).ok),
  });
}

/** Stands before the server at port `to`. All of its replies together come at no more than `bytesPerMs`. */
export async function slowDown(port: number, to: number, bytesPerMs: number): Promise<void> {
  let freeAt = 0;
  async function* paced(chunks: AsyncIterable<Buffer>) {
    for await (const chunk of chunks) {
      // Timers fire late, and a little credit keeps that from adding up.
      freeAt = Math.max(freeAt, performance.now() - 50) + chunk.length / bytesPerMs;
      await sleep(Math.max(0, freeAt - performance.now()));
      yield chunk;
    }
  }
  const proxy = net.createServer((client) => {
    const server = net.connect(to, '127.0.0.1');
    client.pipe(server);
    pipeline(server, paced, client).catch(() => server.destroy());
  });
  await once(proxy.listen(port, SLOW_HOST).unref(), 'listening');
}
