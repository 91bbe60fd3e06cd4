import * as fs from 'node:fs';
import { EFA_DEVICES_FOLDER, SCRATCH_LINK } from '../../../lib/model/features/hardware/spec';
import { Sandbox, synthesize } from '../../sandbox';
import { hardwareOf } from '../../sandbox/node/hardware';

let app: string;
let sandbox: Sandbox;

beforeAll(async () => {
  app = await synthesize({ app: 'test/e2e/hardware/node.app.ts' });
  sandbox = await Sandbox.start({ app, instances: 0 });
}, 180_000);
afterAll(async () => {
  await sandbox?.stop();
  fs.rmSync(app, { recursive: true });
});

test('a node with all of it registers without its huge pages and its second threads', async () => {
  const node = await sandbox.launch({ capacity: 'mpi' });
  const memory = Math.floor(hardwareOf('r6idn.32xlarge').memTotalKiB / 1024);
  expect(node.remaining()).toMatchObject({ memory: memory - 10_256 - 4096, cpu: 64 * 1024 });
  expect(node.attributes().team).toBe('cfd');
  expect(fs.readdirSync(node.path(EFA_DEVICES_FOLDER))).toEqual(['uverbs0', 'uverbs1']);
  expect(fs.statSync(node.path(SCRATCH_LINK)).isDirectory()).toBe(true);
  expect(node.standInCalls()).toContainEqual(expect.stringMatching(/^mdadm --create .*--raid-devices=4/));
});

test('the agent turns off the threads that the launch template could not', async () => {
  const node = await sandbox.launch({ capacity: 'mixed', instanceType: 'm7i.2xlarge' });
  expect(node.launch.cpuOptions).toBeUndefined();
  expect(node.remaining().cpu).toBe(4 * 1024);
});

test('a node with fewer disks than its spec needs does not join', async () => {
  const launch = sandbox.launch({ capacity: 'mpi', instanceType: 'r6in.32xlarge' });
  await expect(launch).rejects.toThrow(/failed to boot.*instance.store/is);
});

test('ECS waits for `gpu verify` only where user data wrote its drop-in', async () => {
  const launch = (capacity: string) => sandbox.launch({ capacity });
  const [gpu, cpu] = [await launch('gpu'), await launch('mixed')];
  expect([gpu.hasGpuDropIn(), cpu.hasGpuDropIn()]).toEqual([true, false]);
});
