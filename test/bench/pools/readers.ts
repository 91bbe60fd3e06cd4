import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { POOLS_FOLDER } from '../../../lib/model/features/pools/spec';
import { sum } from '../../../lib/model/quantities';
import { type BedNode, eventually, type TaskHandle } from '../../host/bed';
import { alignmentsIn, SMALL_BUFFERS, STAR_IMAGE } from '../../host/star/star';
import { median, timed } from '../statistics';

const READERS = 16;
const ROUNDS = 5;
const DATASET_POOL = `${POOLS_FOLDER}/dataset`;

/** Paths on the node. */
export const ON_DISK = { reader: '/bench/reader', dataset: '/bench/dataset', index: '/bench/index' };
export const READS = 100;

/** Starts a task that has `reader`, and the node's folder `source` at /data. */
function start(node: BedNode, source: string, memory: number, script = 'sleep 3600'): Promise<TaskHandle> {
  const binds = { reader: ON_DISK.reader, data: source };
  const names = Object.keys(binds);
  const mountPoints = names.map((name) => ({ sourceVolume: name, containerPath: `/${name}`, readOnly: true }));
  return node.runTask(
    { image: STAR_IMAGE, memory, mountPoints, command: ['sh', '-c', `exec ${script}`] },
    { volumes: names.map((name) => ({ name, host: { sourcePath: binds[name] } })) },
  );
}

async function end(node: BedNode, tasks: TaskHandle[]): Promise<void> {
  await node.docker.cli('kill', ...tasks.map(({ containerId }) => containerId));
  for (const task of tasks) await task.exitCode();
}

/** The medians of two measurements, made in turn after a round that warms both. */
async function compare(...measures: (() => Promise<number>)[]): Promise<number[]> {
  const samples = measures.map(() => []);
  for (let round = 0; round <= ROUNDS; round++) {
    for (const [index, measure] of measures.entries()) samples[index].push(await measure());
  }
  return samples.map((values) => median(values.slice(1)));
}

/** What a task costs the host: its cgroup, which includes kernel memory, and its shim, which is outside. */
async function bytesHeldBy(task: TaskHandle): Promise<number> {
  await eventually(async () => assert.equal(await task.logs(), 'ready'), 120_000);
  const { State, HostConfig } = await task.inspect();
  const procField = (file: string, name: string) =>
    Number(new RegExp(`^${name}:\\s*(\\d+)`, 'm').exec(fs.readFileSync(`/proc/${file}`, 'utf8'))[1]);
  const shim = procField(`${State.Pid}/status`, 'PPid');
  return usageOf(`/sys/fs/cgroup/memory${HostConfig.CgroupParent}`) + procField(`${shim}/smaps_rollup`, 'Pss') * 1024;
}

const usageOf = (cgroup: string) => Number(fs.readFileSync(path.join(cgroup, 'memory.usage_in_bytes'), 'utf8'));

export async function measureMemory(node: BedNode, datasetBytes: number) {
  const cgroups = node.instance.path('/sys/fs/cgroup/memory');
  const poolCgroup = fs.readdirSync(cgroups).find((name) => name.startsWith('ecs-hpc-pool.dataset.'));
  const heldBy = async (count: number, memory: number, how: string) => {
    const starting = Array.from({ length: count }, () => start(node, DATASET_POOL, memory, `/reader ${how} /data/*`));
    const tasks = await Promise.all(starting);
    const bytes = sum(await Promise.all(tasks.map(bytesHeldBy)));
    await end(node, tasks);
    return bytes;
  };
  const poolBytes = usageOf(path.join(cgroups, poolCgroup));
  assert(poolBytes >= datasetBytes, `the pool's cgroup is charged only ${poolBytes} bytes`);
  return {
    memoryVsDataset: (poolBytes + (await heldBy(READERS, 64, 'map'))) / datasetBytes,
    privateCopiesVsDataset: (READERS * (await heldBy(1, datasetBytes / 2 ** 20 + 256, 'copy'))) / datasetBytes,
  };
}

export async function measureRandomReads(node: BedNode, datasetBytes: number) {
  // The limit leaves room for the page cache, should this task be the one to fill it.
  const memory = datasetBytes / 2 ** 20 + 256;
  const tasks = await Promise.all([DATASET_POOL, ON_DISK.dataset].map((source) => start(node, source, memory)));
  const chase = (task: TaskHandle) => async () => Number(await task.exec('/reader chase /data/*'));
  const [poolReadNs, pageCacheReadNs] = await compare(...tasks.map(chase));
  await end(node, tasks);
  return { randomReadVsPageCache: pageCacheReadNs / poolReadNs, poolReadNs, pageCacheReadNs };
}

export async function measureStar(node: BedNode) {
  const tasks = await Promise.all([start(node, `${POOLS_FOLDER}/genome`, 256), start(node, ON_DISK.index, 4096)]);
  const options = `--genomeDir /data --readFilesIn /reads/sample.fa --outStd SAM ${SMALL_BUFFERS.join(' ')}`;
  const align = (task: TaskHandle, genomeLoad: string) => () =>
    timed(async () => {
      const alignments = alignmentsIn(await task.exec(`STAR --genomeLoad ${genomeLoad} ${options}`));
      assert.equal(alignments.filter(([origin, found]) => origin === found).length, READS);
    });
  const [starSharedMs, starPrivateMs] = await compare(
    align(tasks[0], 'LoadAndKeep'),
    align(tasks[1], 'NoSharedMemory'),
  );
  await end(node, tasks);
  return { starStartVsPrivate: starPrivateMs / starSharedMs, starSharedMs, starPrivateMs };
}
