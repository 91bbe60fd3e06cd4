import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as s3 from 'aws-cdk-lib/aws-s3';
import { App, Size, Stack } from 'aws-cdk-lib/core';
import { NODE_PATHS } from '../../lib/model/layout';
import { start } from '../e2e/cli';
import { Sandbox, SSM_POLL_MS } from '../sandbox';
import { eventually } from '../support/eventually';
import { describeWithRelease, releasedTree, TODAY } from './release';

/* One fleet, through a deploy, an upgrade and a rollback. Each test goes on from the one before. */

let release: string;
let folder: string;
let sandbox: Sandbox;

/** The same program, against the library in `tree`. */
function stackOf(tree: string): string {
  const { HpcCapacity, JobProfile, PoolSource } = require(path.join(tree, 'lib'));
  const app = new App({ outdir: fs.mkdtempSync(path.join(folder, 'assembly-')) });
  const stack = new Stack(app, 'Mixed');
  const vpc = new ec2.Vpc(stack, 'Vpc', { maxAzs: 1, restrictDefaultSecurityGroup: false });
  const capacity = new HpcCapacity(stack, 'Batch', {
    cluster: new ecs.Cluster(stack, 'Cluster', { vpc }),
    instanceTypes: [new ec2.InstanceType('m7i.2xlarge')],
    reservations: { monitoring: { memory: Size.gibibytes(1), cpu: 512 } },
    livePools: { sources: [PoolSource.fromBucket(s3.Bucket.fromBucketName(stack, 'Data', 'data'), 'weights/')] },
    lendToPartitions: true,
  });
  const operator = new iam.Role(stack, 'Operator', { assumedBy: new iam.AccountRootPrincipal() });
  capacity.grantOperate(operator);
  new JobProfile(stack, 'Score', {
    capacities: [capacity],
    image: ecs.ContainerImage.fromRegistry('example/score'),
    memory: Size.gibibytes(1),
  }).grantRun(operator);
  return app.synth().directory;
}

const buildOf = (tree) => JSON.parse(fs.readFileSync(path.join(tree, 'bundle/agent/build.json'), 'utf8')).build;

/** A node with the user data of the stack as it is now, and the agent of `tree`. */
async function launch(tree: string) {
  const node = await sandbox.launch({
    prepareRoot(root) {
      const install = path.join(root, NODE_PATHS.install);
      // With both builds there, an upgrade downloads nothing.
      fs.cpSync(path.join(release, 'bundle/agent'), path.join(install, 'versions', buildOf(release)), {
        recursive: true,
      });
      fs.rmSync(path.join(install, 'current'));
      fs.symlinkSync(`versions/${buildOf(tree)}`, path.join(install, 'current'));
    },
  });
  await eventually(() => expect(node.attributes()).toMatchObject({ 'hpc.state': 'ready', 'hpc.reserved-cpu': '512' }));
  return node;
}

/** Runs the CLI of `tree`, and expects success. */
async function cli(tree: string, args: string) {
  const words = [path.join(tree, 'bundle/cli/ecs-hpc.js'), ...args.split(' '), '--json'];
  const { code, stdout, stderr } = await start(process.execPath, words, sandbox.env('Operator')).ended;
  if (code !== 0) throw new Error(`ecs-hpc ${args} exited with ${code}: ${stdout}${stderr}`);
  return JSON.parse(stdout);
}

async function change(tree: string, args: string) {
  const { instances } = await cli(tree, `${args} --capacity batch`);
  expect(instances).toMatchObject(sandbox.nodes.map(() => ({ outcome: 'done' })));
  return instances;
}

const statuses = async (tree) => (await change(tree, 'status')).map(({ node }) => node);
const running = (node) => node.tasks().map(({ arn, lastStatus }) => `${arn} ${lastStatus}`);

/** Sends every document to every node, and leaves them holding what they did. */
async function useEveryVerb(tree: string) {
  const before = sandbox.nodes.map((node) => node.remaining());
  const everyNode = (expected) => sandbox.nodes.map(() => expected);
  const reservations = async () => {
    expect(await change(tree, 'reserve cache --memory 2GiB --cpu 1vcpu --for 1h --wait')).toMatchObject(
      everyNode({ reservation: { held: { memoryMiB: 2048, cpuUnits: 1024 }, expiresAt: expect.any(String) } }),
    );
    await change(tree, 'release cache');
    await change(tree, 'retire --deadline 1h --replace --dry-run');
    await cli(tree, 'run score --dry-run');
  };
  const pools = async () => {
    await change(tree, 'pool create model --size 64MiB --source s3://data/weights/ --source-version v1 --wait');
    await change(tree, 'pool resize model --size 128MiB --wait');
    expect(await change(tree, 'pool refresh model --source-version v2 --wait')).toMatchObject(
      everyNode({ pool: { state: 'ready', sourceVersion: 'v2' } }),
    );
    await change(tree, 'pool delete model --wait');
  };
  const partitions = async () => {
    expect(await change(tree, `partition assign nightly --count ${sandbox.nodes.length} --for 1h`)).toMatchObject(
      everyNode({ partition: { name: 'nightly', state: 'active' } }),
    );
    await change(tree, 'partition release nightly');
  };
  await Promise.all([reservations(), pools(), partitions()]);
  await eventually(() => expect(sandbox.nodes.map((node) => node.remaining())).toEqual(before));
}

/** Moves every node to the agent of `tree`, whose stack is deployed, with the other release's CLI. */
async function expectHarmlessMove(tree: string, cliTree: string) {
  const holdings = ({ state, reservations, pools, partition, problems }) => ({
    state,
    reservations: reservations.toSorted((a, b) => a.name.localeCompare(b.name)),
    pools,
    // The released agent does not know the served placeholders, and takes them for users' tasks.
    partition: {
      ...partition,
      foreignTaskCount: undefined,
      foreignTasks: partition.foreignTasks.filter(({ family }) => !family.endsWith('-served')),
    },
    problems,
  });
  const [before, tasks] = [await statuses(cliTree), sandbox.nodes.map(running)];
  expect(before.map(({ agent }) => agent.build)).toContain(buildOf(cliTree));
  // One run for each node, since a single run would take them in turn.
  await Promise.all(sandbox.nodes.map(({ id }) => cli(cliTree, `upgrade --instance ${id}`)));
  await eventually(async () => {
    const after = await statuses(cliTree);
    expect(after.map(({ agent }) => agent.build)).toEqual(sandbox.nodes.map(() => buildOf(tree)));
    // Today's agent may say more than the release's.
    const [released, today] = tree === release ? [after, before] : [before, after];
    expect(today.map(holdings)).toMatchObject(released.map(holdings));
  });
  expect(sandbox.nodes.map(running)).toEqual(tasks);
}

describeWithRelease('a fleet of mixed releases', () => {
  const SLOW = 180_000;
  let releasedStack: string;

  beforeAll(async () => {
    release = releasedTree();
    folder = fs.mkdtempSync(path.join(os.tmpdir(), 'mixed-'));
    releasedStack = stackOf(release);
    sandbox = await Sandbox.start({ app: releasedStack, instances: 0, newNodeDelayMs: SSM_POLL_MS });
    sandbox.s3.put('data', 'weights/model', 'weights');
    await Promise.all([launch(release), launch(TODAY)]);
  }, SLOW);
  afterAll(async () => {
    await sandbox?.stop();
    fs.rmSync(folder, { recursive: true });
  });

  test("today's CLI drives both agents through the released documents", () => useEveryVerb(TODAY), SLOW);

  test(
    "the nodes keep their standing placeholders and their reservations when today's stack is deployed over them",
    async () => {
      await change(release, 'reserve kept --memory 1GiB --wait');
      const tasks = sandbox.nodes.flatMap(running);
      await sandbox.deploy(stackOf(TODAY));
      await sandbox.stateManager.idle();
      // The deploy has upgraded the others. This one stays as it is, until the association notices it.
      await launch(release);
      await change(TODAY, 'reserve later --memory 1GiB --wait');
      await eventually(async () => {
        const held = (await statuses(TODAY)).map(({ state, reservations }) =>
          [state, ...reservations.map((it) => `${it.name} ${it.state}`)].join(', '),
        );
        expect(held.sort()).toEqual([
          'ready, monitoring held, kept held, later held',
          'ready, monitoring held, kept held, later held',
          'ready, monitoring held, later held',
        ]);
      });
      expect(sandbox.nodes.flatMap(running)).toEqual(expect.arrayContaining(tasks));
    },
    SLOW,
  );

  test("the released CLI drives both agents through today's documents", () => useEveryVerb(release), SLOW);

  test(
    "today's agent takes over what the released one holds",
    async () => {
      await Promise.all([
        change(release, 'pool create kept --size 64MiB --source s3://data/weights/ --wait'),
        change(release, 'partition assign weekly --count 3'),
      ]);
      await expectHarmlessMove(TODAY, release);
    },
    SLOW,
  );

  test(
    "after a rollback, the released agent takes over what today's holds",
    async () => {
      await Promise.all([
        change(TODAY, 'reserve newest --cpu 1vcpu --for 1h --wait'),
        change(TODAY, 'pool create newest --size 64MiB --wait'),
      ]);
      await sandbox.deploy(releasedStack);
      await expectHarmlessMove(release, TODAY);
    },
    SLOW,
  );
});
