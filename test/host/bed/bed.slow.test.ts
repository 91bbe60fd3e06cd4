import * as fs from 'node:fs';
import { Bed, type BedNode } from '.';

/* Other tests rely on the bed to run a task as the ECS agent would. */

const MIB = 1024 * 1024;

let bed: Bed;
let node: BedNode;

beforeAll(async () => {
  bed = await Bed.start();
  node = await bed.launch();
});
afterAll(() => bed?.stop());

test('a container gets its labels, environment, user and limits, under a cgroup for its task', async () => {
  const job = await node.runTask(
    {
      user: '1000:1000',
      environment: [{ name: 'GREETING', value: 'a "b" $c' }],
      dockerLabels: { team: 'genomics' },
      memory: 48,
      memoryReservation: 16,
      cpu: 128,
      // Not nofile: Go raises that soft limit as runc starts, and sometimes wins the race with the container's own.
      ulimits: [{ name: 'locks', softLimit: 100, hardLimit: 200 }],
    },
    { cpu: '512', memory: '96' },
  );
  expect(await job.exec('echo "$GREETING" $(id -u)')).toBe('a "b" $c 1000');
  expect(await job.exec('cat /proc/self/limits')).toMatch(/Max file locks +100 +200 /);
  expect((await job.inspect()).Config.Labels).toEqual({
    team: 'genomics',
    'com.amazonaws.ecs.cluster': bed.sandbox.cluster,
    'com.amazonaws.ecs.container-name': 'main',
    'com.amazonaws.ecs.task-arn': job.task.arn,
    'com.amazonaws.ecs.task-definition-family': 'job',
    'com.amazonaws.ecs.task-definition-version': String(job.task.revision),
  });
  const setting = (controller, file) =>
    Number(node.instance.read(`/sys/fs/cgroup/${controller}/ecs/${job.task.id}/${file}`));
  expect(setting('memory', 'memory.limit_in_bytes')).toBe(96 * MIB);
  expect(setting('cpu', 'cpu.cfs_quota_us')).toBe(50_000);
  expect(setting('memory', `${job.containerId}/memory.limit_in_bytes`)).toBe(48 * MIB);
  expect(setting('cpu', `${job.containerId}/cpu.shares`)).toBe(128);
  // Recent kernels ignore the v1 soft limit, so only Docker has it.
  expect((await job.inspect()).HostConfig.MemoryReservation).toBe(16 * MIB);
});

test("host volumes come from the node's root, and what is read-only is so", async () => {
  node.instance.write('/data/weights', 'w1');
  const job = await node.runTask(
    {
      readonlyRootFilesystem: true,
      mountPoints: [
        { sourceVolume: 'data', containerPath: '/data', readOnly: true },
        { sourceVolume: 'scratch', containerPath: '/scratch' },
      ],
      linuxParameters: { sharedMemorySize: 8, tmpfs: [{ containerPath: '/fast', size: 4 }] },
    },
    { volumes: [{ name: 'data', host: { sourcePath: '/data' } }, { name: 'scratch' }] },
  );
  expect(await job.exec('cat /data/weights; touch /scratch/a /fast/a')).toBe('w1');
  expect(await job.exec('df -m /dev/shm /fast')).toMatch(/shm +8 .*\ntmpfs +4 /);
  for (const file of ['/data/a', '/a']) await expect(job.exec(`touch ${file}`)).rejects.toThrow('Read-only');
});

test('IPC is private unless the task definition shares it', async () => {
  const namespaces = async (ipcMode) => {
    const containerDefinitions = ['one', 'two'].map((name) => ({ name, image: 'busybox', memory: 16 }));
    const { task } = await node.runTask({}, { ipcMode, containerDefinitions });
    const ids = await node.docker.cli('ps', '-q', `--filter=label=com.amazonaws.ecs.task-arn=${task.arn}`);
    const each = ids.split('\n').map((id) => node.docker.cli('exec', id, 'readlink', '/proc/self/ns/ipc'));
    return new Set([fs.readlinkSync('/proc/self/ns/ipc'), ...(await Promise.all(each))]).size;
  };
  expect([await namespaces(undefined), await namespaces('task'), await namespaces('host')]).toEqual([3, 2, 1]);
});

test('an exit reaches ECS, frees the room and removes the cgroup', async () => {
  const before = node.instance.remaining();
  const job = await node.runTask({ command: ['sh', '-c', 'echo done; exit 3'] });
  expect(await job.exitCode()).toBe(3);
  expect(await job.logs()).toBe('done');
  expect(node.instance.remaining()).toEqual(before);
  expect(fs.existsSync(node.instance.path(`/sys/fs/cgroup/memory/ecs/${job.task.id}`))).toBe(false);
});

test('StopTask sends SIGTERM, and SIGKILL after the stop timeout', async () => {
  const script = 'trap "echo asked" TERM; touch /tmp/ready; while :; do sleep 0.1; done';
  const job = await node.runTask({ command: ['sh', '-c', script], stopTimeout: 2 });
  await job.exec('until [ -e /tmp/ready ]; do sleep 0.05; done');
  bed.sandbox.ecs.stopTask({ cluster: bed.sandbox.cluster, task: job.task.arn });
  await job.exitCode();
  expect(await job.logs()).toBe('asked');
  expect(await job.inspect()).toMatchObject({ State: { ExitCode: 137 }, Config: { StopTimeout: 2 } });
});

test('a task that cannot start says why', async () => {
  await expect(node.runTask({ image: 'absent' })).rejects.toThrow('No such image: absent');
  await expect(node.runTask({ healthCheck: { command: ['CMD', 'true'] } })).rejects.toThrow('does not model');
});
