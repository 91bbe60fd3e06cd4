import * as fs from 'node:fs';
import * as path from 'node:path';
import { NODE_PATHS } from '../../../lib/model/layout';
import { encodeText } from '../../../lib/model/verbs/requests';
import { describeWithRelease, releasedTree } from '../../compat/release';
import { Bed, type BedNode, eventually } from '../bed';
import { expectPool, importTools, launchPoolNode, poolOn, runWith, stopPoolBed, TOOLS_IMAGE } from './bed';
import { VOLUME } from './disk-node';
import { LoopVolume, unmountBelow } from './loop-volume';

/* Pools on the instance store, through the whole agent and a real Docker. The tests share one node, in this order. */

let bed: Bed;
let node: BedNode;
let volume: LoopVolume;

const put = (name: string, text: string) => bed.sandbox.s3.put('data', `weights/${name}`, text);
const downloads = () =>
  bed.sandbox.calls.filter(({ action, input }) => action === 's3:GetObject' && input.Bucket === 'data').length;
const onDisk = () => fs.readdirSync(node.instance.path(NODE_PATHS.poolFiles));
const loading = (script: string) =>
  `--storage=instance-store --image=${TOOLS_IMAGE} --command='sh -c ${encodeText(script)}'`;

async function read(source: string, file: string): Promise<string> {
  const task = await runWith(node, source);
  const text = await task.exec(`cat /data/${file}`);
  await node.docker.cli('kill', task.containerId);
  return text;
}

async function reboot(): Promise<void> {
  const { instance } = node;
  await instance.powerOff();
  for (const folder of ['/run', '/var', '/mnt']) unmountBelow(instance.path(folder));
  await instance.reboot({ holdAt: 'boot' });
  volume.mount(instance.path(VOLUME));
  await instance.resume();
}

beforeAll(async () => {
  bed = await Bed.start({ app: path.join(__dirname, 'disk.app.ts') });
  put('config', 'first');
  put('shard', 'same');
  volume = new LoopVolume(4096);
  node = await launchPoolNode(bed, { importImages: importTools, prepareRoot: (root) => volume.mount(root + VOLUME) });
}, 240_000);

afterAll(() => bed && stopPoolBed(bed), 120_000);

test('a task cannot write to it, and keeps its version through a refresh', async () => {
  const task = await runWith(node, 'weights');
  await expect(task.exec('echo x >/data/config')).rejects.toThrow(/Read-only/);
  put('config', 'second');
  await node.agent('pool refresh weights --source-version=v2');
  await expectPool(node, 'weights', { state: 'ready', sourceVersion: 'v2' });
  expect(await task.exec('cat /data/config')).toBe('first');
  expect(await read('weights', 'config')).toBe('second');
  await node.docker.cli('kill', task.containerId);
});

test('a loader container may write more than its memory, but not more than the pool', async () => {
  await node.agent(`pool create large --size=900MiB ${loading('dd if=/dev/zero of=/pool/file bs=1M count=850')}`);
  await expectPool(node, 'large', { state: 'ready', usedMiB: 850 });
  const task = await runWith(node, 'large');
  await node.agent('pool delete large');
  await expect(runWith(node, 'large')).rejects.toThrow(/mount source path/);
  expect(await task.exec('stat -c %s /data/file')).toBe(String(850 * 2 ** 20));
  await node.docker.cli('kill', task.containerId);
  await expectPool(node, 'large', undefined);

  await node.agent(`pool create greedy --size=16MiB ${loading('dd if=/dev/zero of=/pool/file bs=1M count=17')}`);
  await expectPool(node, 'greedy', { state: 'failed', failure: expect.stringMatching(/take 17 MiB.*raise its size/) });
  await node.agent(`pool create link --size=16MiB ${loading('ln -s /etc /pool/out')}`);
  await expectPool(node, 'link', { state: 'failed', failure: expect.stringMatching(/left a link/) });
  await eventually(() => expect(onDisk()).toHaveLength(2));
}, 120_000);

test('after a reboot nothing is loaded again, and a rollback finds the kept version', async () => {
  await node.agent(`pool create made --size=16MiB ${loading('cat /proc/sys/kernel/random/uuid >/pool/id')}`);
  await expectPool(node, 'made', { state: 'ready' });
  const [id, before] = [await read('made', 'id'), downloads()];
  await reboot();
  expect(await read('weights@v2', 'config')).toBe('second');
  expect(await read('made', 'id')).toBe(id);
  expect(await node.agent('pool rollback weights')).toMatchObject({ outcome: 'done' });
  expect(await read('weights', 'config')).toBe('first');
  await reboot();
  expect(await read('weights', 'config')).toBe('first');
  expect(downloads()).toBe(before);
}, 120_000);

describeWithRelease('the released agent, put back', () => {
  test('goes on offering the pools, frees one, and boots', async () => {
    const { instance } = node;
    const install = instance.path(NODE_PATHS.install);
    await instance.daemon.kill();
    fs.cpSync(path.join(releasedTree(), 'bundle/agent'), `${install}/versions/released`, { recursive: true });
    fs.rmSync(`${install}/current`);
    fs.symlinkSync('versions/released', `${install}/current`);
    await instance.startDaemon();
    await node.whole();
    expect(await read('weights', 'shard')).toBe('same');
    await node.agent('pool delete made');
    await eventually(() => expect(onDisk().filter((name) => name.includes('.made.'))).toEqual([]));
    await reboot();
    expect(await poolOn(node, 'weights')).toBeDefined();
    expect(onDisk()).toEqual([]);
  }, 240_000);
});
