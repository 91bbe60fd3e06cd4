import * as fs from 'node:fs';
import * as path from 'node:path';
import { ASSIGNMENTS_PATH } from '../../../../../agent/features/cpu/assignment-file';
import { CpuPlacement } from '../../../../../agent/features/cpu/reconciler';
import { DockerEvents } from '../../../../../agent/platform/docker/events';
import { Host } from '../../../../../agent/platform/host';
import { eventually } from '../../../../support/eventually';
import { FakeDocker } from './fake-docker';
import { pci, scratchFolder, server, writeFiles } from './sysfs';

/* The whole feature, from Docker's socket to the status, on a machine where CPU n and n+8 are one core. */

const UUID = 'GPU-0a1b2c3d-0000-1111-2222-333344445555';
const SPEC = {
  system: { count: 2 },
  classes: [{ name: 'own' }, { name: 'gpu', near: [{ kind: 'gpu' as const }], bindMemory: true }],
};
const ALL_SHARED = '1-7,9-15';
const OWN = { cpuClass: 'own', cpu: 2048 };

let root: string;
let docker: FakeDocker;
let events: DockerEvents;
let placement: CpuPlacement;
let warnings: string[];

function startAgent(): void {
  events?.close();
  events = new DockerEvents(docker.socket);
  const context = {
    spec: { placeholder: { liveFamily: 'live', standingFamily: 'standing' } },
    log: { info: () => {}, warn: (message) => warnings.push(message) },
    now: () => performance.now(),
    random: Math.random,
  };
  const host = new Host(root, { DOCKER_HOST: `unix://${docker.socket}` });
  host.damagedFiles.onReport = context.log.warn;
  placement = new CpuPlacement(context as never, SPEC, {
    host,
    events,
    nodesOfPool: () => [],
    loaderCgroups: () => [],
  });
}

const pinned = (cpusById: object) =>
  eventually(() =>
    expect(Object.fromEntries(Object.keys(cpusById).map((id) => [id, docker.cpusOf(id)]))).toEqual(cpusById),
  );

beforeEach(async () => {
  root = scratchFolder();
  writeFiles(root, {
    ...server(),
    ...pci('0000:90:00.0', 1),
    'proc/driver/nvidia/gpus/0000:90:00.0/information': `Model: \t\t NVIDIA L4\nGPU UUID: \t ${UUID}\nBus Type: \t PCI`,
  });
  warnings = [];
  docker = new FakeDocker(root);
  docker.run('web');
  startAgent();
  await pinned({ web: ALL_SHARED });
});

afterEach(() => {
  events.close();
  docker.close();
  fs.rmSync(root, { recursive: true });
});

test('a container is pinned before it starts, once the shared ones have left, and they return when it ends', async () => {
  const unlock = docker.lock('web');
  docker.create('job', OWN);
  await eventually(() =>
    expect(placement.status.cpus.holders).toMatchObject([{ task: 'job', dedicated: true, cpus: '' }]),
  );
  unlock();
  await pinned({ job: '1,9' });
  expect(docker.updates.slice(1)).toEqual(['web 2-7,10-15', 'job 1,9']);

  docker.start('job');
  docker.end('job');
  await pinned({ web: ALL_SHARED });
  expect(placement.status.cpus).toMatchObject({ system: '0,8', dedicated: '', holders: [], sharedContainers: 1 });
});

test('a container that Docker is already starting gets its CPUs in its cgroup, and holds up no other', async () => {
  const unlock = docker.lock('slow');
  const webCgroup = docker.makeCgroup('web');
  docker.create('slow', OWN);
  docker.create('next', OWN);
  await pinned({ slow: '', next: '2,10' });

  const cgroup = docker.makeCgroup('slow');
  await eventually(() => expect([cgroup(), webCgroup()]).toEqual(['1,9', '3-7,11-15']));
  unlock();
  await pinned({ slow: '1,9' });
});

test("without Docker's files it goes by the API alone", async () => {
  docker.create('job', OWN);
  fs.rmSync(path.join(root, 'var/lib/docker'), { recursive: true });
  await pinned({ job: '1,9' });
});

test('the GPU that ECS gave decides the node, and that of an image does not', async () => {
  docker.run('given', { ...OWN, cpuClass: 'gpu', env: [`NVIDIA_VISIBLE_DEVICES=${UUID}`] });
  docker.run('image', { ...OWN, cpuClass: 'gpu', env: ['NVIDIA_VISIBLE_DEVICES=all'] });
  await eventually(() =>
    expect(placement.status.cpus.holders).toMatchObject([
      { task: 'image', cpus: '1,9', mems: '0', unmet: ['ECS gave it no GPU to be near'] },
      { task: 'given', cpus: '4,12', mems: '1', unmet: undefined },
    ]),
  );
  expect(placement.problems).toEqual([]);
});

test.each([
  ['preserved', { 'hpc.cpu-preserve': 'true' }],
  ['not started by ECS', { 'com.amazonaws.ecs.task-arn': undefined }],
  ['a placeholder', { 'com.amazonaws.ecs.task-definition-family': 'standing' }],
  ['a pause container', { 'com.amazonaws.ecs.container-name': '~internal~ecs~pause' }],
  ["a shared namespace's pause container", { 'com.amazonaws.ecs.container-name': '~internal~ecs~pause~namespace' }],
  ["Service Connect's pause container", { 'com.amazonaws.ecs.container-name': '~internal~ecs~pause-web' }],
])('a container that is %s is left alone', async (_, labels) => {
  docker.run('other', { ...OWN, labels });
  docker.run('job', OWN);
  await pinned({ job: '1,9', other: '' });
});

test('a step of the wall clock does not make a container that is starting look abandoned', async () => {
  docker.create('job', OWN);
  await pinned({ job: '1,9' });
  const stepped = jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 3_600_000);
  try {
    // An event makes the agent inspect it, and find it still not started.
    docker.announce('start', 'job');
    docker.run('later', OWN);
    await pinned({ job: '1,9', later: '2,10' });
  } finally {
    stepped.mockRestore();
  }
});

test('a cpuset that was changed before the start is put right at the start', async () => {
  docker.create('job', OWN);
  await pinned({ job: '1,9' });
  docker.containers.get('job').HostConfig.CpusetCpus = '0-15';
  docker.start('job');
  await pinned({ job: '1,9' });
});

test.each([
  ['is whole', () => {}],
  ['is lost', (file) => fs.rmSync(file)],
  ['is damaged', (file) => fs.truncateSync(file, 20)],
])('a restarted agent whose file %s moves no dedicated container', async (_, spoil) => {
  docker.run('first', OWN);
  docker.run('second', OWN);
  docker.end('first');
  await pinned({ second: '2,10', web: '1,3-7,9,11-15' });

  events.close();
  spoil(path.join(root, ASSIGNMENTS_PATH));
  docker.run('meanwhile', OWN);
  startAgent();

  await pinned({ second: '2,10', meanwhile: '1,9', web: '3-7,11-15' });
  expect(docker.updates.filter((update) => update.startsWith('second'))).toEqual(['second 2,10']);
});

test('a file from a later release is set aside and named, and pinning goes on', async () => {
  writeFiles(root, { [ASSIGNMENTS_PATH]: '{"version":2}' });
  startAgent();
  const [, kept] = /cpus.json is from a later release.* kept as (\S+)/.exec(warnings.join(' '));
  expect(fs.readFileSync(kept, 'utf8')).toBe('{"version":2}\n');
  docker.run('first', OWN);
  await pinned({ first: '1,9' });
});

test('what happened while the subscription was down is caught up with', async () => {
  docker.run('old', OWN);
  await pinned({ old: '1,9' });
  docker.dropSubscribers();
  docker.end('old');
  docker.run('new', { ...OWN, cpu: 4096 });
  await pinned({ new: '1-2,9-10', web: '3-7,11-15' });
});

test('a restarted container whose cores were given away gets others, and is unbound if it must share', async () => {
  docker.run('job', { ...OWN, cpuClass: 'gpu' });
  await pinned({ job: '1,9' });
  docker.end('job');
  docker.run('taker', { ...OWN, cpu: 6144 });
  await pinned({ taker: '1-3,9-11' });
  docker.start('job');
  await pinned({ job: '4,12' });

  docker.end('job');
  docker.run('filler', { ...OWN, cpu: 6144 });
  await pinned({ filler: '4-6,12-14' });
  docker.start('job');
  await pinned({ job: '7,15', web: '7,15' });
  expect(docker.containers.get('job').HostConfig.CpusetMems).toBe('0-1');
});

test('a container that fails to start, of which Docker says nothing, gives its cores back', async () => {
  docker.create('job', OWN);
  await pinned({ job: '1,9', web: '2-7,10-15' });
  docker.containers.get('job').State.Error = 'executable file not found';
  await pinned({ web: ALL_SHARED });
});

test.each([
  ['while the agent runs', () => {}],
  ['when the agent starts', startAgent],
])('a container that Docker fails on %s is a problem until that ends, and holds up no other', async (_, meanwhile) => {
  docker.refusing.add('web');
  meanwhile();
  docker.run('job', OWN);
  await pinned({ job: '1,9' });
  await eventually(() =>
    expect(placement.problems).toEqual([
      { code: 'cpu-pinning-failed', message: expect.stringContaining('runc did not') },
    ]),
  );
  expect(warnings).toContainEqual(expect.stringContaining('cannot pin the container web'));

  docker.refusing.clear();
  await pinned({ web: '2-7,10-15' });
  await eventually(() => expect(placement.problems).toEqual([]));
});
