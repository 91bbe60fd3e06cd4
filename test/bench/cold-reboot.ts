import '../support/offline';
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import * as net from 'node:net';
import * as os from 'node:os';
import * as path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { POOLS_FOLDER } from '../../lib/model/features/pools/spec';
import { isIsolated, runIsolated } from '../host/isolation';
import { launchDiskNode } from '../host/pools/disk-node';
import { Sandbox, synthesize } from '../sandbox';
import { median, timed } from './statistics';

/*
 * A node with a standing pool of 256 MiB on its instance store, which is XFS on a loop device. S3 is slowed so that the
 * pool takes 10 s, as 30 GB would at 25 Gbit/s. Each round boots a new node, and then boots it again.
 *
 * - firstBootMs, rebootMs: from the start of the agent's boot until the node has registered with ECS. The operating
 *   system's own start is in neither.
 * - rebootVsFirstBoot: the one over the other.
 */

const ROUNDS = 3;
const SHARDS = 8;
const SHARD_BYTES = 32 * 2 ** 20;
const DOWNLOAD_MS = 10_000;

/** A front for `endpoint` whose replies share one slow link. */
async function startSlowLink(endpoint: string, bytesPerMs: number) {
  const link = { url: '', bytes: 0 };
  let freeAt = 0;
  const server = net.createServer(async (client) => {
    const back = net.connect(Number(new URL(endpoint).port), '127.0.0.1');
    client.on('error', () => back.destroy()).pipe(back);
    try {
      for await (const chunk of back) {
        link.bytes += chunk.length;
        freeAt = Math.max(freeAt, performance.now() - 20) + chunk.length / bytesPerMs;
        await sleep(Math.max(0, freeAt - performance.now()));
        client.write(chunk);
      }
      client.end();
    } catch {
      client.destroy();
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  link.url = `http://127.0.0.1:${(server.address() as net.AddressInfo).port}`;
  return link;
}

async function measure(): Promise<Record<string, number>> {
  const app = await synthesize({ app: path.join(__dirname, '../host/pools/disk.app.ts') });
  const sandbox = await Sandbox.start({ app, instances: 0 });
  const shard = randomBytes(SHARD_BYTES);
  for (let index = 0; index < SHARDS; index++) sandbox.s3.put('data', `weights/${index}`, shard);
  const link = await startSlowLink(sandbox.endpoint, (SHARDS * SHARD_BYTES) / DOWNLOAD_MS);

  const [first, again] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    const { node, powerCycle, powerOff } = await launchDiskNode(sandbox, { AWS_ENDPOINT_URL_S3: link.url });
    const boot = async () => {
      link.bytes = 0;
      const ms = await timed(() => node.resume());
      for (let index = 0; index < SHARDS; index++)
        assert(fs.readFileSync(node.path(`${POOLS_FOLDER}/weights/${index}`)).equals(shard));
      return ms;
    };
    first.push(await boot());
    assert(link.bytes >= SHARDS * SHARD_BYTES, 'the pool did not come over the slow link');
    await powerCycle();
    again.push(await boot());
    await powerOff();
  }
  const [firstBootMs, rebootMs] = [median(first), median(again)];
  return { firstBootMs, rebootMs, rebootVsFirstBoot: rebootMs / firstBootMs };
}

/** It measures in namespaces of its own, and so needs root. */
export async function coldReboot(): Promise<Record<string, number>> {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'bench-reboot-'));
  const result = path.join(folder, 'figures.json');
  try {
    const command = [process.execPath, '--import', 'tsx', __filename, result];
    const code = isIsolated() ? await runHere(command) : await runIsolated(command);
    if (code !== 0) throw new Error(`the reboots ended with ${code}`);
    return JSON.parse(fs.readFileSync(result, 'utf8'));
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}

async function runHere([program, ...words]: string[]): Promise<number> {
  const [code] = await once(spawn(program, words, { stdio: 'inherit' }), 'exit');
  return code;
}

if (require.main === module) {
  // Nothing is closed: the servers and the mounts go with the namespaces.
  measure().then((figures) => {
    fs.writeFileSync(process.argv[2], JSON.stringify(figures));
    process.exit(0);
  });
}
