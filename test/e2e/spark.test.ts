import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { SparkExecutorMemory } from '../../lib';
import { warningsOf, withCapacity } from '../unit/lib/fixtures';
import { addJob, gib, taskOf } from '../unit/lib/jobs/fixtures';
import { runCli } from './cli';

const conf = {
  'spark.executor.memory': '32g',
  'spark.executor.cores': '20',
  'spark.shuffle.rdma.maxBytesInFlight': '500m',
  'spark.app.name': 'sort',
};

test('the construct feeds a profile and Spark, and its warnings reach the app', () => {
  const { stack, capacity } = withCapacity();
  const spark = new SparkExecutorMemory(stack, 'Executor', { conf, shufflePerExecutor: gib(10) });
  addJob(stack, [capacity], { memory: spark.total, lockedMemory: spark.lockedMemory });
  const plain = new SparkExecutorMemory(stack, 'Plain', { conf: { 'spark.executor.Memory': '4g' } });

  expect(spark.rdma.toMebibytes()).toBe(20_240);
  expect(spark.conf).toMatchObject({ 'spark.app.name': 'sort', 'spark.executor.memoryOverhead': '23516m' });
  expect(taskOf(stack).ContainerDefinitions[0]).toMatchObject({
    Memory: 56_284,
    Ulimits: [{ Name: 'memlock', SoftLimit: -1, HardLimit: -1 }],
  });
  expect(plain.lockedMemory).toBeUndefined();
  expect(warningsOf(stack)).toEqual([expect.stringContaining('cdk-ecs-hpc:miscasedKey')]);
  expect(() => new SparkExecutorMemory(stack, 'Bad', { conf: { 'spark.executor.memory': '1.5g' } })).toThrow(
    /^Test\/Bad: .*1536m/,
  );
});

describe('ecs-hpc size spark', () => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'spark-'));
  afterAll(() => fs.rmSync(folder, { recursive: true }));
  const { AWS_REGION, AWS_DEFAULT_REGION, ECS_HPC_CLUSTER, ...env } = process.env;

  function sizeFile(content, ...args) {
    const file = path.join(folder, 'spark-defaults.conf');
    fs.writeFileSync(file, content);
    return runCli(['size', 'spark', '--properties-file', file, ...args], env);
  }

  test('needs no cluster or region, and --conf wins over the file', async () => {
    const text = Object.entries(conf).map((setting) => `${setting.join('\t')}\r\n`);
    const args = ['--conf', 'spark.executor.memory=4G', '--shuffle-per-executor', '10g', '--json'];
    const { code, stdout } = await sizeFile(`\uFEFF# ours\r\n${text.join('')}`, ...args);
    expect(code).toBe(0);
    expect(JSON.parse(stdout)).toEqual({
      heapMiB: 4096,
      overheadMiB: 20_649,
      rdmaMiB: 20_240,
      offHeapMiB: 0,
      pysparkMiB: 0,
      totalMiB: 24_745,
      conf: {
        'spark.executor.memory': '4096m',
        'spark.executor.memoryOverhead': '20649m',
        'spark.executor.cores': '20',
        'spark.shuffle.rdma.maxBytesInFlight': '500m',
      },
      unlimitedLockedMemory: true,
      warnings: [],
    });
  });

  test('explains each term, and a mark that Java would trip over', async () => {
    const { stdout } = await sizeFile('\uFEFFspark.executor.memory 32g');
    expect(stdout).toMatch(
      /overhead +3,276 +the larger of 0.1 × heap and 384 MiB[\s\S]*total +36,044[\s\S]*byte order mark/,
    );
  });

  test.each([
    [Buffer.from('\uFEFFspark.executor.memory 4g', 'utf16le'), [], /save it as UTF-8/],
    ['', ['--conf', 'spark.executor.memory'], /is not a setting/],
    ['', ['--properties-file', folder], /cannot be read \(EISDIR\)/],
  ])('refuses what it cannot read: %#', async (content, args, message) => {
    expect(await sizeFile(content, ...args)).toEqual({ code: 2, stdout: '', stderr: expect.stringMatching(message) });
  });
});
