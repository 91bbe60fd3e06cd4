import * as ecs from 'aws-cdk-lib/aws-ecs';
import { Size } from 'aws-cdk-lib/core';
import { PoolSource } from '../../lib';
import type { LocalNode } from '../sandbox/node/local-node';
import { modelIn } from './runtime';
import { MINUTE, Story, until } from './story';

/* A model's version and the service that mounts it change in one deploy. */

jest.setTimeout(15 * MINUTE);

const story = new Story();
const app = (version: string, { brokenService = false } = {}) =>
  story.synthesize({
    add({ stack, cluster, capacity, models }) {
      const source = PoolSource.fromBucket(models, `${version}/`, { version });
      const taskDefinition = new ecs.Ec2TaskDefinition(stack, 'Serve', { family: 'serve' });
      const image = ecs.ContainerImage.fromRegistry('example/serve');
      const container = taskDefinition.addContainer('main', { image, memoryLimitMiB: 4096 });
      capacity.addPool('weights', { size: Size.gibibytes(4), source }).mountIn(container, { containerPath: '/models' });
      if (brokenService) taskDefinition.addVolume({ name: 'typo', host: { sourcePath: '/run/ecs-hpc/pools/typo' } });
      new ecs.Ec2Service(stack, 'Service', {
        cluster,
        taskDefinition,
        serviceName: 'serve',
        desiredCount: replicas,
        minHealthyPercent: 100,
        circuitBreaker: { enable: true },
        capacityProviderStrategies: [{ capacityProvider: capacity.capacityProvider.capacityProviderName, weight: 1 }],
      });
    },
  });

let replicas = 0;
let nodes: LocalNode[];
let missingReplicas: { most: number };

const serving = () =>
  nodes.flatMap((node) => node.tasks()).filter((it) => it.family === 'serve' && it.lastStatus === 'RUNNING');
const failedStarts = () => story.sandbox.ecs.rolloutOf(story.sandbox.cluster, 'serve').failedStarts;

async function expectServing(version: string): Promise<void> {
  const mounted = serving().map(({ definition }) => definition.volumes[0].host.sourcePath);
  expect(mounted).toEqual(Array(replicas).fill(`/run/ecs-hpc/pools/weights@${version}`));
  for (const pool of ['weights', `weights@${version}`]) {
    expect(nodes.map((node) => modelIn(node, pool))).toEqual(nodes.map(() => version));
  }
  expect(missingReplicas.most).toBe(0);
  await story.expectAgainstStack(nodes, 'current');
  expect(await story.findings()).toEqual([]);
  story.expectNoneLeft();
}

beforeAll(async () => {
  await story.start(app('v1'));
  nodes = await story.launch(3);
  replicas = 3;
  await story.deploy(app('v1'));
  missingReplicas = story.watch(() => replicas - serving().length);
});

test('the new tasks start only once the nodes have the new version', async () => {
  await story.deploy(app('v2'));
  expect(failedStarts()).toBe(0);
  await expectServing('v2');
});

test('going back works too, even for a node that must load the old version again', async () => {
  await nodes[0].reboot();
  await until(() => expect(serving()).toHaveLength(replicas));
  missingReplicas.most = 0;
  expect(modelIn(nodes[0], 'weights@v1')).toBeUndefined();

  await story.deploy(app('v1'));
  expect(failedStarts()).toBe(0);
  await expectServing('v1');
});

test('a version that cannot be loaded is tried on one node, fails the deploy, and disturbs no task', async () => {
  const [calls, tasks] = [story.sandbox.calls.length, serving().map(({ arn }) => arn)];
  await expect(story.deploy(app('never-uploaded'))).rejects.toThrow(/Association/);

  const tries = story.sandbox.calls.slice(calls).filter(({ input }) => input?.Prefix === 'never-uploaded/');
  expect(new Set(tries.map(({ caller }) => caller)).size).toBe(1);
  expect(story.sandbox.deployer.events.at(-1)).toMatchObject({ status: 'UPDATE_ROLLBACK_COMPLETE' });
  story.expectRunning(tasks);
  expect(failedStarts()).toBe(0);
  await expectServing('v1');
});

test('when the service fails after the nodes have a new version, the rollback brings the old one back', async () => {
  await expect(story.deploy(app('v3', { brokenService: true }))).rejects.toThrow(/Service/);
  expect(story.sandbox.deployer.events.at(-1)).toMatchObject({ status: 'UPDATE_ROLLBACK_COMPLETE' });
  expect(nodes.map((node) => modelIn(node, 'weights@v3'))).toEqual(nodes.map(() => 'v3'));
  await expectServing('v1');
});

test('the grants have followed: a new node loads the model, and no node was ever refused a read', async () => {
  nodes.push(...(await story.launch(1)));
  await expectServing('v1');
  const reads = story.sandbox.calls.filter(({ action }) => action.startsWith('s3:'));
  expect([...new Set(reads.map(({ outcome }) => outcome))]).toEqual(['ok']);
});
