import * as fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { NODE_PATHS } from '../../../lib/model/layout';
import { GPU_LIST, NOT_LOADED, xidLine } from '../../sandbox/node/gpus/gpus';
import { IS_SOAK } from '../../support/soak';
import { KERNEL_SHAPES } from '../../unit/agent/features/gpu/kernel-shapes';
import { Bed, type BedNode, Docker, eventually } from '../bed';
import { writeInto } from '../boot/furnish';
import { Guest } from '../boot/guest';
import { nspawn } from '../boot/nspawn';

/* The late GPUs are late in real time, so the tests run side by side, the longest first. */

jest.setTimeout(300_000);
const BOOT_MS = 150_000;

let bed: Bed;
beforeAll(async () => {
  bed = await Bed.start({ app: `${__dirname}/app.ts` });
});
afterAll(() => bed?.stop());

const callsOf = ({ id }, action) => bed.sandbox.calls.filter((call) => call.caller === id && call.action === action);
const ecsStatus = ({ instance }: BedNode) => bed.sandbox.ecs.instance(instance.containerInstanceArn).status;
const expectGpu = ({ instance }: BedNode, gpu: string, state: string) =>
  eventually(() => expect(instance.attributes()).toMatchObject({ 'hpc.gpu': gpu, 'hpc.state': state }));

async function expectReplaced(instance) {
  await eventually(() => expect(instance.terminated).toBe(true), BOOT_MS);
  const calls = callsOf(instance, 'autoscaling:TerminateInstanceInAutoScalingGroup');
  expect(calls.map(({ input }) => String(input.ShouldDecrementDesiredCapacity))).toEqual(['false']);
}

async function withGuest(capacity: string, scenario: (guest: Guest) => Promise<void>) {
  const docker = await Docker.start();
  const guest = await Guest.launch(bed.sandbox, nspawn(docker), capacity);
  try {
    await scenario(guest);
  } finally {
    await guest.close();
    await docker.close();
  }
}

test.concurrent.each([
  ...(IS_SOAK ? [[90, /round 3, attempt 10 of 10: 0 of 4/]] : []),
  [29, /^attempt 10 of 10: 0 of 4/m],
  [1, /^attempt 1 of 10: 0 of 4/],
])('GPUs that are %d s late are waited for', async (seconds, logged) => {
  const node = await bed.launch({ capacity: 'default', holdAt: 'boot' });
  const { instance } = node;
  instance.gpus.listForEcs();
  instance.gpus.unload();
  const booted = instance.resume();
  // The wait begins just after the last boot's list has gone.
  await eventually(() => expect(fs.existsSync(instance.path(GPU_LIST))).toBe(false));
  await sleep(seconds * 1000);
  expect(fs.existsSync(instance.path(NODE_PATHS.gate))).toBe(false);

  instance.gpus.install(4);
  await booted;
  await expectGpu(node, 'healthy:4/4', 'ready');
  const shipped = () => bed.sandbox.logs.messages(instance.id).filter((line) => line.includes('GPUs ready'));
  await eventually(() => expect(shipped().join('\n')).toMatch(logged));
});

test.concurrent('under systemd, a node with 3 of 4 for good ships the cause and is replaced', () =>
  withGuest('brief', async (guest) => {
    const unit = `${guest.root}/etc/systemd/system/nvidia-driver.service`;
    fs.writeFileSync(unit, fs.readFileSync(unit, 'utf8').replace(' /dev/nvidia3', ''));
    guest.powerOn();
    await expectReplaced(guest.node);
    expect(bed.sandbox.logs.messages(guest.node.id).at(-1)).toMatch(/^Start-up .*\/dev has 3 of 4 GPU device nodes/);
    expect(guest.registrations).toEqual([]);
  }));

test.concurrent('under systemd, a short list from ecs-init is made again before the ECS agent starts', () =>
  withGuest('default', async (guest) => {
    const skipOne = `[ -e /run/mended ] || { jq '.GPUIDs |= .[1:]' ${GPU_LIST} >/run/list && cp /run/list ${GPU_LIST}; }\n`;
    fs.appendFileSync(`${guest.root}/usr/libexec/ecs-init`, skipOne);
    writeInto(guest.root, 'etc/systemd/system/ecs.service.d/quick.conf', '[Service]\nRestartSec=3\n');
    guest.powerOn();
    const logged = () => bed.sandbox.logs.messages(guest.node.id).join();
    await eventually(() => expect(logged()).toContain('ecs-init listed 3 of 4 GPUs'), BOOT_MS);
    expect(guest.registrations).toEqual([]);

    await guest.sh('touch /run/mended');
    await eventually(() => expect(guest.node.attributes()['hpc.gpu']).toBe('healthy:4/4'));
    expect(guest.registrations).toHaveLength(1);
  }));

test.concurrent('each type of a mixed group expects its own GPUs, and asks ECS about them once', async () => {
  const launch = (instanceType) => bed.launch({ capacity: 'default', instanceType });
  const [fraction, cpu] = [await launch('g6f.large'), await launch('m7i.large')];
  await expectGpu(fraction, 'healthy:1/1', 'ready');
  await eventually(async () => expect((await fraction.status()).gpu.registered).toBe(1));
  await fraction.instance.daemon.stop();
  await fraction.instance.startDaemon();
  await fraction.whole();
  expect(callsOf(fraction.instance, 'ecs:DescribeContainerInstances')).toHaveLength(1);

  const { state, gpu } = await cpu.status();
  expect([state, gpu, cpu.instance.attributes()['hpc.gpu']]).toEqual(['ready', undefined, undefined]);
});

test.concurrent.each([
  ['only nvidiactl', (gpus) => gpus.setDeviceNodes(0), /0 of 4 GPUs were ready .*0 of 4 GPU device nodes/],
  ['a driver that fails', (gpus) => gpus.fail(9, NOT_LOADED), /0 of 4 GPUs were ready .*exited with 9: NVIDIA-SMI/],
  ['a driver that never answers', (gpus) => gpus.fail('hang'), /0 of 4 GPUs were ready .*did not finish/],
  [
    'megabytes of garbage',
    (gpus) => gpus.fail(0, '\u00ff,\u0001'.repeat(1e6)),
    /0 of 4 GPUs were ready .*lists 0 of 4/,
  ],
])('with %s the gate stays shut', async (_name, spoil, cause) => {
  const { instance } = await bed.launch({ capacity: 'impatient', holdAt: 'boot' });
  spoil(instance.gpus);
  await expect(instance.resume()).rejects.toThrow(cause);
  expect(instance.read(NODE_PATHS.bootLog)).toContain('round 2, attempt 1 of 2');
  expect(fs.existsSync(instance.path(NODE_PATHS.gate))).toBe(false);
});

test.concurrent('a node may carry on with 3 of 4, degraded, until one of those fails', async () => {
  const node = await bed.launch({ capacity: 'carry-on', holdAt: 'boot' });
  const { gpus } = node.instance;
  gpus.setDeviceNodes(3);
  gpus.answerFor(3);
  gpus.logKernel(xidLine(79, 3));
  await node.instance.resume();
  await expectGpu(node, 'degraded:3/4', 'degraded');
  const looks = gpus.calls.length;
  await eventually(() => expect(gpus.calls.length).toBeGreaterThan(looks + 2));
  expect(ecsStatus(node)).toBe('ACTIVE');

  gpus.answerFor(3, { 'temperature.gpu': '[GPU requires reset]' });
  await eventually(() => expect(node.instance.terminated).toBe(true));
  expect(bed.sandbox.logs.messages(node.instance.id).join()).toMatch(/retiring: a GPU failed: .*requires reset/);
});

test.concurrent('a node that registered with too few is replaced', async () => {
  const { instance } = await bed.launch({ capacity: 'default', holdAt: 'registration' });
  instance.register(instance.read(NODE_PATHS.ecsConfig), 2 ** 20, 4, 3);
  await expectReplaced(instance);
  expect(bed.sandbox.logs.messages(instance.id).join()).toContain('retiring: ECS registered 3 of 4 GPUs');
});

test.concurrent("a job outlives applications' faults, and a lost GPU until it ends", async () => {
  const node = await bed.launch({ capacity: 'default' });
  const job = await node.runTask();
  const before = await job.vitals();
  for (const xid of [13, 31, 43]) node.instance.gpus.logKernel(xidLine(xid));
  await eventually(async () => expect((await node.status()).gpu.warnings).toHaveLength(3));
  await expectGpu(node, 'healthy:4/4', 'ready');

  node.instance.gpus.logKernel(xidLine(79, 2));
  await expectGpu(node, 'failed:xid-79', 'retiring');
  expect([ecsStatus(node), await job.vitals()]).toEqual(['DRAINING', before]);
  await node.instance.endTask(job.task.arn);
  await expectReplaced(node.instance);
});

test.concurrent("a job is told to stop at the fault's deadline, even on a node that was retiring at leisure", async () => {
  const node = await bed.launch({ capacity: 'eager' });
  const job = await node.runTask();
  await node.agent('retire --replace --deadline=2d');
  node.instance.gpus.fail(255, 'Unable to determine the device handle for GPU0000:9B:00.0: Unknown Error');
  await expectGpu(node, 'failed:lost', 'retiring');
  await eventually(() => expect(node.instance.standInCalls()).toContainEqual(expect.stringMatching(/^docker stop /)));
  await node.instance.endTask(job.task.arn);
  await expectReplaced(node.instance);
});

test.concurrent('a verdict that is only reported survives the agent, but not a reboot', async () => {
  const node = await bed.launch({ capacity: 'report' });
  const { instance } = node;
  instance.gpus.logKernel(xidLine(119));
  await expectGpu(node, 'failed:xid-119', 'degraded');

  await instance.daemon.kill();
  // As when the ring buffer has moved on.
  instance.gpus.clearKernelLog();
  await instance.startDaemon();
  expect((await node.whole()).gpu).toMatchObject({ state: 'failed', fault: { code: 'xid-119' } });
  expect(ecsStatus(node)).toBe('ACTIVE');

  await instance.reboot();
  await expectGpu(node, 'healthy:4/4', 'ready');
});

test.concurrent('`gpu check` on a node reads every shape of kernel line, among megabytes of garbage', async () => {
  const { instance } = await bed.launch({ capacity: 'default', holdAt: 'boot' });
  for (const [text] of KERNEL_SHAPES) {
    instance.gpus.logKernel('\u00ff;['.repeat(1e5));
    instance.gpus.logKernel(text);
  }
  const { problems, warnings } = JSON.parse((await instance.run('ecs-hpc-agent gpu check --expect 4 --json')).stdout);
  const codes = (fatal) => KERNEL_SHAPES.filter((shape) => shape[2] === fatal).map(([, code]) => code);
  expect([problems, warnings].map((all) => all.map((text) => text.split(':')[0]))).toEqual([codes(true), codes(false)]);
});
