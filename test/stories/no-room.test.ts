import * as ecs from 'aws-cdk-lib/aws-ecs';
import { Size } from 'aws-cdk-lib/core';
import { PoolSource } from '../../lib';
import type { LocalNode } from '../sandbox/node/local-node';
import { modelIn } from './runtime';
import { GIB, MINUTE, Story, until } from './story';

/* A larger pool, and then a new model, reach a serving node whose tasks leave it no room for either. */

jest.setTimeout(10 * MINUTE);

const story = new Story();
const app = (gibibytes: number, version: string, { replicas = 1, minCapacity = 1 } = {}) =>
  story.synthesize({
    instanceType: 'r7i.8xlarge',
    props: () => ({ minCapacity }),
    add({ stack, cluster, capacity, models }) {
      const source = PoolSource.fromBucket(models, `${version}/`, { version });
      const taskDefinition = new ecs.Ec2TaskDefinition(stack, 'Serve', { family: 'serve' });
      const image = ecs.ContainerImage.fromRegistry('example/serve');
      const container = taskDefinition.addContainer('main', { image, memoryLimitMiB: 4 * GIB });
      const pool = capacity.addPool('weights', { size: Size.gibibytes(gibibytes), source });
      pool.mountIn(container, { containerPath: '/models', placeWhereReady: true });
      new ecs.Ec2Service(stack, 'Service', {
        cluster,
        taskDefinition,
        serviceName: 'serve',
        desiredCount: replicas,
        minHealthyPercent: 100,
        capacityProviderStrategies: [{ capacityProvider: capacity.capacityProvider.capacityProviderName, weight: 1 }],
      });
    },
  });

let full: LocalNode;
let job: string;
let missingReplicas: { most: number };

const serving = (nodes = story.sandbox.nodes) =>
  nodes.flatMap((node) => node.tasks()).filter((it) => it.family === 'serve' && it.lastStatus === 'RUNNING');

async function expectFullNodeToOffer(pool: object, state: string): Promise<void> {
  const expected = { stack: { state }, node: { pools: [{ mountable: true, ...pool }] } };
  await until(async () => expect(await story.status([full])).toMatchObject([expected]), 2 * MINUTE);
  expect(missingReplicas.most).toBe(0);
  expect(story.sandbox.ecs.rolloutOf(story.sandbox.cluster, 'serve').failedStarts).toBe(0);
  story.expectNoneLeft();
}

beforeAll(async () => {
  await story.start(app(80, 'v1', { replicas: 0 }));
  [full] = await story.launch(1);
  await story.deploy(app(80, 'v1'));
  job = await story.startJob(full, full.remaining().memory);
  missingReplicas = story.watch(() => 1 - serving().length);
});

test('the node keeps the pool that it has, with its memory, and says what it lacks', async () => {
  await story.deploy(app(88, 'v1'));
  await expectFullNodeToOffer({ sizeMiB: 80 * GIB }, 'converging');
  await until(() => expect(full.remaining().memory).toBe(0), MINUTE);
  expect(await story.findings()).toContainEqual(expect.objectContaining({ check: 'convergence' }));
  story.expectRunning([job]);
});

// The sandbox does not scale out for a constraint that no instance meets.
test('the service takes the new model on a node that the same deploy adds', async () => {
  story.sandbox.startScaling({ minuteMs: 10_000 });
  await story.deploy(app(88, 'v2', { minCapacity: 2 }));
  expect(serving([full])).toEqual([]);
  expect(modelIn(story.sandbox.nodes[1], 'weights@v2')).toBe('v2');
  await expectFullNodeToOffer({ sourceVersion: 'v1' }, 'converging');
  story.expectRunning([job]);
});

test('when its job ends, the node catches up by itself', async () => {
  await full.endTask(job);
  await expectFullNodeToOffer({ sizeMiB: 88 * GIB, sourceVersion: 'v2' }, 'current');
});
