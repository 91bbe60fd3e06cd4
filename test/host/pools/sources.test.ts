import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { HubServer } from '../../sandbox/services/hub';
import { Bed, type BedNode } from '../bed';
import { expectPool, launchPoolNode, stopPoolBed } from './bed';
import { HUB_PORT, MODEL } from './sources-fixture';

/* From the stack's grants to the pool, through the real AWS CLI, the bundled Hub loader and Docker. */

const KEY = `good "it's" $(hunter2) #=größe `;

let bed: Bed;
let hub: HubServer;
let node: BedNode;

beforeAll(async () => {
  bed = await Bed.start({ app: path.join(__dirname, 'sources.app.ts') });
  hub = await HubServer.start(HUB_PORT);
  hub.commit('org/model', MODEL, 'gated');
  bed.sandbox.secrets.put('token', `${hub.token}\n`);
  bed.sandbox.secrets.put('login', JSON.stringify({ key: KEY }));
  node = await launchPoolNode(bed, {
    importImages: (docker) => docker.cli('tag', 'busybox', 'localhost/busybox').then(),
  });
}, 240_000);

afterAll(async () => {
  hub?.close();
  if (bed) await stopPoolBed(bed);
}, 120_000);

const served = (file: string) => node.instance.path(`/run/ecs-hpc/pool-links/${file}`);

test('a node boots with a gated model, which a container with a secret has worked on', () => {
  expect(fs.readdirSync(served('model')).sort()).toEqual(['config.json', 'key', 'model.safetensors']);
  expect(fs.readFileSync(served('model/model.safetensors'), 'utf8')).toBe(MODEL['model.safetensors']);
  expect(fs.readFileSync(served('model/key'), 'utf8')).toContain(createHash('sha256').update(`${KEY}\n`).digest('hex'));
});

test('a refresh fetches the secret again, and no secret is on the node or in its logs', async () => {
  bed.sandbox.secrets.put('login', JSON.stringify({ key: 'rotated hunter2' }));
  await node.agent('pool refresh model').catch(() => {});
  await expectPool(node, 'model', { mountable: true, failure: expect.stringMatching(/bad \[secret\]$/) });

  const folders = ['/etc', '/run', '/var'].map((folder) => node.instance.path(folder));
  const holdersOf = (text: string) => spawnSync('grep', ['-rlFD', 'skip', text, ...folders]).stdout.toString();
  expect(holdersOf('hf://org/model')).toContain('spec.json');
  expect([holdersOf('hunter2'), holdersOf(hub.token)]).toEqual(['', '']);
  expect(bed.sandbox.logs.messages(node.instance.id).join()).not.toMatch(/hunter2|hf_/);
}, 60_000);
