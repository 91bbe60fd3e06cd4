import * as fs from 'node:fs';
import * as path from 'node:path';
import { Bed, type BedNode, type TaskHandle } from '../bed';
import { launchPoolNode, poolOn, stopPoolBed } from '../pools/bed';
import { alignmentsIn, Genome, importStar, SMALL_BUFFERS, STAR_IMAGE } from './star';

/* examples/star.ts, from indexes in S3 to Debian's STAR in real containers. The two indexes are of equal size. */

const MIB = 2 ** 20;
const READS = 20;
const [human, mouse] = [new Genome('human'), new Genome('mouse')];
const SAMPLES = [0, 1, 2, 3];

let bed: Bed;
let node: BedNode;
let indexBytes: number;
let humanIndex: string;

beforeAll(async () => {
  const starting = Bed.start({ app: path.join(__dirname, 'star.app.ts') }).then((started) => (bed = started));
  const [, ...indexes] = await Promise.all([starting, human.index(12), mouse.index(12)]);
  for (const [position, { name }] of [human, mouse].entries()) {
    for (const file of fs.readdirSync(indexes[position])) {
      bed.sandbox.s3.put('genomes', `${name}/${file}`, fs.readFileSync(path.join(indexes[position], file)));
    }
  }
  [humanIndex] = indexes;
  indexBytes = fs.statSync(path.join(humanIndex, 'SAindex')).size;
  const reads = {
    ...Object.fromEntries(SAMPLES.map((sample) => [`sample-${sample}.fa`, human.reads(READS, sample * 500)])),
    'mixed.fa': human.reads(READS) + mouse.reads(READS),
  };
  node = await launchPoolNode(bed, { importImages: (docker) => importStar(docker, reads) });
}, 300_000);

afterAll(() => bed && stopPoolBed(bed), 120_000);

const optionsFor = (reads: string) => ['--readFilesIn', reads, '--outStd', 'SAM', ...SMALL_BUFFERS];

function align(genome: Genome, options: string[]): Promise<TaskHandle> {
  return node.startTask(`star-${genome.name}`, { containerOverrides: [{ name: 'star', command: options }] });
}

async function expectAligned(task: TaskHandle, genome: Genome): Promise<void> {
  expect(await task.exitCode()).toBe(0);
  const alignments = alignmentsIn(await task.logs());
  expect(alignments).toHaveLength(READS);
  expect(alignments.filter(([origin, found]) => origin !== found || !found.startsWith(genome.name))).toEqual([]);
}

test('four tasks, each limited to less than the index, align against one copy without host IPC', async () => {
  const tasks = await Promise.all(SAMPLES.map((sample) => align(human, optionsFor(`/reads/sample-${sample}.fa`))));
  for (const task of tasks) {
    await expectAligned(task, human);
    const { HostConfig } = await task.inspect();
    expect(HostConfig.IpcMode).toBe('private');
    expect(HostConfig.Memory).toBeGreaterThan(0);
    expect(HostConfig.Memory).toBeLessThan(indexBytes);
  }
  const [, ...hostSegments] = fs.readFileSync('/proc/sysvipc/shm', 'utf8').trim().split('\n');
  expect(hostSegments).toEqual([]);
  const { usedMiB } = await poolOn(node, 'human');
  expect(usedMiB * MIB).toBeGreaterThan(indexBytes);
  expect(usedMiB * MIB).toBeLessThan(1.2 * indexBytes);
}, 120_000);

test('two pools each give their own answer to the same reads', async () => {
  await Promise.all(
    [human, mouse].map(async (genome) => expectAligned(await align(genome, optionsFor('/reads/mixed.fa')), genome)),
  );
}, 120_000);

test('the same job with the index but not the pool runs out of memory', async () => {
  const folder = node.instance.path('/index');
  fs.renameSync(humanIndex, folder);
  const task = await node.runTask(
    {
      image: STAR_IMAGE,
      memory: 80,
      command: ['STAR', '--genomeLoad', 'LoadAndKeep', '--genomeDir', '/genome', ...optionsFor('/reads/mixed.fa')],
      mountPoints: [{ sourceVolume: 'index', containerPath: '/genome', readOnly: true }],
    },
    { volumes: [{ name: 'index', host: { sourcePath: '/index' } }] },
  );
  expect(await task.exitCode()).toBe(137);
}, 120_000);
