import * as ecs from 'aws-cdk-lib/aws-ecs';
import * as iam from 'aws-cdk-lib/aws-iam';
import { Size } from 'aws-cdk-lib/core';
import { Sandbox } from '../sandbox';
import { eventually } from '../support/eventually';
import { clusterStack } from '../unit/lib/fixtures';
import { addJob, capacityOf, gib } from '../unit/lib/jobs/fixtures';
import { runCli, runCliJson } from './cli';

let sandbox: Sandbox;
let nodes;

beforeAll(async () => {
  const base = clusterStack();
  const { stack } = base;
  const capacity = capacityOf(base, 'Batch', 'm7i.16xlarge', { maxCapacity: 3, lendToPartitions: true });
  const role = (id) => new iam.Role(stack, id, { assumedBy: new iam.AccountRootPrincipal() });
  const runner = role('Runner');
  addJob(stack, [capacity], { memory: gib(1), cpu: 512 }, 'Small').grantRun(runner);
  addJob(
    stack,
    [capacity],
    { memory: gib(10), memoryLimit: gib(12), networkMode: ecs.NetworkMode.AWS_VPC },
    'Large',
  ).grantRun(runner);
  addJob(stack, [capacity], { memory: Size.mebibytes(512), partition: 'nightly' }, 'Report');
  capacity.grantOperate(role('Operator'));
  capacity.grantReadStatus(role('Reader'));
  sandbox = await Sandbox.start({ app: base.app.synth().directory, instances: 3 });
  nodes = [...sandbox.nodes];
}, 180_000);
afterAll(() => sandbox?.stop());
afterEach(() => {
  sandbox.faults.clear();
  for (const task of jobs()) sandbox.ecs.containerExited(task.arn);
});

const cli = (args, role?) => runCliJson(args, sandbox.env(role));
const jobsOn = (node) =>
  sandbox.ecs
    .tasksOn(node.containerInstanceArn)
    .filter(({ family, lastStatus }) => !family.startsWith('ecs-hpc') && lastStatus !== 'STOPPED');
const jobs = () => nodes.flatMap(jobsOn);
const running = (count) =>
  eventually(() => {
    expect(jobs().map(({ lastStatus }) => lastStatus)).toEqual(Array(count).fill('RUNNING'));
    return jobs();
  });
const free = () => nodes.reduce((total, node) => total + node.remaining().memory, 0);
const lentTo = (name) => nodes.filter((node) => node.attributes()['hpc.partition'] === name);

describe('run', () => {
  test('99 small jobs and a large one each reserve only their own size, though replies are lost', async () => {
    const [before, calls] = [free(), sandbox.calls.length];
    sandbox.faults.inject({ kind: 'lost-reply', action: 'ecs:RunTask', times: 1 });
    expect(await cli('run small --count 99', 'Runner')).toMatchObject({ exit: 0, tasks: { length: 99 } });
    expect(before - free()).toBe(99 * 1024);
    const requests = sandbox.calls.slice(calls).filter(({ action }) => action === 'ecs:RunTask');
    expect(requests.map(({ input }) => input.count)).toEqual([...Array(10).fill(10), 9]);
    expect(await cli('run large', 'Runner')).toMatchObject({ exit: 0, memoryMiB: 10_240 });
    expect(before - free()).toBe(109 * 1024);
  });

  test("overrides reach the task as typed, and --wait outlasts stale reads to return the job's code", async () => {
    sandbox.faults.staleReadsMs = 1000;
    const command = ['score', '--json', '--instance', 'a', 'i-0123456789', '$HOME; x'];
    const args = ['run', 'large', '--memory', '40G', '--cpu', '2vcpu', '--env', 'A=b c', '--wait', '--', ...command];
    const run = runCli(args, sandbox.env('Runner'));
    const [task] = await running(1);
    expect(task).toMatchObject({
      needs: { memory: 40_960, cpu: 2048 },
      containers: [{ command, memory: 40_960, environment: expect.arrayContaining([{ name: 'A', value: 'b c' }]) }],
    });
    sandbox.ecs.containerExited(task.arn, 42);
    expect(await run).toMatchObject({ code: 42, stdout: expect.stringMatching(/STOPPED +failed +exited with 42/) });
  });

  test('--wait explains a kill for lack of memory', async () => {
    const run = cli('run small --count 2 --wait');
    const [first, second] = await running(2);
    sandbox.ecs.containerExited(first.arn);
    sandbox.ecs.containerExited(second.arn, 137, 'OutOfMemoryError: Container killed due to memory usage');
    const { exit, tasks } = await run;
    expect(exit).toBe(137);
    expect(tasks.find(({ taskArn }) => taskArn === second.arn).code).toBe('out-of-memory');
  });

  test.each([
    ['run smal', 1, /no job "smal"; use one of: large, report, small/],
    ['run report', 1, /job profile's grantRun\(\)/],
    ['run small --memory 256g', 1, /would wait for ever/],
    ['run small 5', 2, /put a command for the job after --/],
    ['run small --count 0', 2, /whole number from 1/],
    ['run small --count 3 --dry-run', 0, /Would start 3 tasks/],
  ])('%s starts nothing', async (args, exit, message) => {
    expect(await cli(args, 'Runner')).toMatchObject({ exit, message: expect.stringMatching(message) });
    expect(jobs()).toEqual([]);
  });
});

describe('partition', () => {
  const startOn = (node, taskDefinition) =>
    sandbox.ecs.startTask({ cluster: sandbox.cluster, taskDefinition, containerInstances: [node.containerInstanceArn] })
      .tasks[0];

  test('is lent, respected and returned', async () => {
    expect(lentTo('shared')).toHaveLength(3);
    const early = await cli('run report --wait --timeout 1s');
    expect(early).toMatchObject({
      exit: 3,
      message: expect.stringContaining('no instance is lent to partition "nightly"'),
    });

    sandbox.ecs.registerTaskDefinition({
      family: 'plain',
      containerDefinitions: [{ name: 'plain', image: 'plain', memory: 64 }],
    });
    const [emptiest, ...others] = nodes;
    const outsider = startOn(emptiest, 'plain');
    for (const node of [...others, ...others]) startOn(node, 'plain');
    await running(5);
    expect(await cli('partition assign nightly --count 1 --for 30h', 'Operator')).toMatchObject({
      exit: 0,
      instances: [{ instanceId: emptiest.id, partition: { state: 'active' } }],
    });

    // No node has room for two, so the third waits for the one that is lent.
    await cli('run small --count 3 --memory 150g');
    await running(8);
    expect(
      jobsOn(emptiest)
        .map(({ arn }) => arn)
        .sort(),
    ).toEqual([outsider.taskArn, early.tasks[0].taskArn].sort());
    await eventually(async () => {
      const { stdout } = await runCli(`status --instance ${emptiest.id}`, sandbox.env('Reader'));
      expect(stdout).toMatch(/Lent to partition "nightly" until 2/);
      expect(stdout).toMatch(new RegExp(`no constraint: plain \\(${outsider.taskArn.split('/').at(-1)}\\)\\.`));
    });

    expect(await cli('partition release nightly', 'Operator')).toMatchObject({ exit: 0 });
    expect(lentTo('shared')).toHaveLength(3);
    await running(9);
    expect(jobsOn(emptiest)).toHaveLength(3);
  }, 120_000);

  test('two assignments at once take different nodes, and a count is absolute', async () => {
    // Both have chosen the emptiest node before either reaches it.
    sandbox.faults.commandDelayMs = 500;
    const runs = await Promise.all([cli('partition assign a --count 1'), cli('partition assign b --count 2')]);
    sandbox.faults.clear();
    expect(runs).toMatchObject([{ exit: 0 }, { exit: 0 }]);
    expect([lentTo('a').length, lentTo('b').length]).toEqual([1, 2]);

    const tooMany = await cli('partition assign a --count 2');
    expect(tooMany).toMatchObject({
      exit: 1,
      code: 'too-few-instances',
      message: expect.stringContaining('lent to "b"'),
    });
    expect(await cli('partition assign b --count 1')).toMatchObject({ exit: 0 });
    expect(['a', 'b', 'shared'].map((name) => lentTo(name).length)).toEqual([1, 1, 1]);
  }, 120_000);

  test('a reader cannot assign', async () => {
    const run = await cli(`partition assign c --instance ${nodes[0].id}`, 'Reader');
    expect(run).toMatchObject({ exit: 1, instances: [{ code: 'access-denied' }] });
  });
});
