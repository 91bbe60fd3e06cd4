import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import * as net from 'node:net';
import * as os from 'node:os';
import * as path from 'node:path';
import { DockerContainers } from '../../../../../agent/core/node/containers';
import { makeImage } from '../../../../../agent/core/placeholder-image/image';
import { PlaceholderRegistry } from '../../../../../agent/core/placeholder-image/registry';
import { withRegistryPort } from '../../../../../agent/core/placeholder-image/reserved-ports';
import { Host } from '../../../../../agent/platform/host';
import { LOCAL_PLACEHOLDER_IMAGE } from '../../../../../lib/model/names';
import { eventually } from '../../../../support/eventually';

const SCRIPT = path.join(__dirname, '../../../../../agent/install/placeholder-layer.sh');
const digestOf = (bytes: Buffer) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`;

describe('the registry', () => {
  let root: string;
  let port: number;
  let otherProgram: net.Server;
  let registry: PlaceholderRegistry;
  let script: string;
  let warnings: string[];

  const get = (resource: string, method = 'GET') => fetch(`http://127.0.0.1:${port}/v2/${resource}`, { method });
  const bytesOf = async (resource: string) =>
    Buffer.from(await (await get(`ecs-hpc-placeholder/${resource}`)).arrayBuffer());
  const freePort = () => once(otherProgram.close(), 'close');

  beforeEach(async () => {
    root = fs.mkdtempSync(path.join(os.tmpdir(), 'registry-'));
    otherProgram = net.createServer();
    await once(otherProgram.listen(0, '127.0.0.1'), 'listening');
    ({ port } = otherProgram.address() as net.AddressInfo);
    script = SCRIPT;
    warnings = [];
    registry = new PlaceholderRegistry({
      address: { host: '127.0.0.1', port },
      makeImage: () => makeImage(new Host(root), script),
      log: { info: () => {}, warn: (message) => void warnings.push(message) },
    });
  });
  afterEach(() => {
    registry.close();
    otherProgram.close();
    fs.rmSync(root, { recursive: true });
  });

  test('serves an image whose digests hold, to many at once, and keeps no file', async () => {
    await freePort();
    await registry.listen();
    const manifestBytes = await bytesOf('manifests/1');
    const head = await get('ecs-hpc-placeholder/manifests/1', 'HEAD');
    expect(head.headers.get('docker-content-digest')).toBe(digestOf(manifestBytes));
    expect(await bytesOf(`manifests/${digestOf(manifestBytes)}`)).toEqual(manifestBytes);

    const { config, layers } = JSON.parse(manifestBytes.toString());
    expect(JSON.parse((await bytesOf(`blobs/${config.digest}`)).toString())).toMatchObject({
      config: { Cmd: ['/sleep', 'infinity'], StopSignal: 'SIGKILL' },
      rootfs: { diff_ids: [layers[0].digest] },
    });
    const copies = await Promise.all(Array.from({ length: 8 }, () => bytesOf(`blobs/${layers[0].digest}`)));
    expect(copies.map(digestOf)).toEqual(Array(8).fill(layers[0].digest));
    expect(execFileSync('tar', ['-t'], { input: copies[0], encoding: 'utf8' })).toContain('./sleep\n');
    expect(fs.readdirSync(path.join(root, 'run/ecs-hpc'))).toEqual([]);

    // As after a restart in mid-pull.
    expect((await makeImage(new Host(root), SCRIPT)).manifest.digest).toBe(digestOf(manifestBytes));
  });

  test('has nothing else, and takes nothing', async () => {
    await freePort();
    await registry.listen();
    const others = [
      'busybox/manifests/1',
      'ecs-hpc-placeholder/manifests/2',
      'ecs-hpc-placeholder/blobs/1',
      '_catalog',
    ];
    for (const resource of others) expect((await get(resource)).status).toBe(404);
    for (const method of ['PUT', 'POST', 'DELETE']) {
      expect((await get('ecs-hpc-placeholder/manifests/1', method)).status).toBe(405);
    }
  });

  test('says once that its port is taken, and serves when it comes free', async () => {
    await registry.listen();
    await registry.reconcile();
    const message = expect.stringContaining(`another program has 127.0.0.1:${port}`);
    expect([registry.problems, warnings]).toEqual([[{ code: 'placeholder-image-not-served', message }], [message]]);

    await freePort();
    await registry.reconcile();
    expect([registry.problems, (await get('')).status]).toEqual([[], 200]);
  });

  test('reports an image that it cannot make, and tries again unasked', async () => {
    await freePort();
    await registry.listen();
    script = path.join(root, 'absent.sh');
    expect((await get('ecs-hpc-placeholder/manifests/1')).status).toBe(503);
    expect(registry.problems).toMatchObject([{ message: expect.stringContaining('absent.sh') }]);

    script = SCRIPT;
    await registry.reconcile();
    await eventually(() => expect(registry.problems).toEqual([]));
  });
});

test.each([
  [undefined, '[22,2375,2376,51678,51679,291]'],
  ['[]', '[22,2375,2376,51678,51679,291]'],
  ['22,80', '[22,2375,2376,51678,51679,291]'],
  ['[22, 8080] # ssh and the exporter', '[22,8080,291]'],
  ['[291,22]', '[291,22]'],
])('ECS_RESERVED_PORTS=%s becomes %s', (given, expected) => {
  expect(withRegistryPort(given)).toBe(expected);
});

test("overlapping calls share one build of Docker's copy, and a failure is not remembered", async () => {
  const mustRun = jest.fn().mockRejectedValueOnce(new Error('Docker is down')).mockResolvedValue('');
  const containers = new DockerContainers({ mustRun } as never, LOCAL_PLACEHOLDER_IMAGE);
  const calls = await Promise.allSettled([containers.ensurePlaceholderImage(), containers.ensurePlaceholderImage()]);
  expect([calls.map(({ status }) => status), mustRun.mock.calls.length]).toEqual([['rejected', 'rejected'], 1]);
  await expect(containers.ensurePlaceholderImage()).resolves.toBeUndefined();
});
