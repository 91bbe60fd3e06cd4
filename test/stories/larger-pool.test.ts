import { Size } from 'aws-cdk-lib/core';
import { PoolSource } from '../../lib';
import { hardwareOf } from '../sandbox/node/hardware';
import type { LocalNode } from '../sandbox/node/local-node';
import { modelIn } from './runtime';
import { GIB, MINUTE, Story, throughout, until } from './story';

/* A pool goes from 142 to 150 GiB. All above 64 GiB is held by the DAEMON placeholder, so the deploy replaces that. */

jest.setTimeout(15 * MINUTE);

const TYPE = 'r7i.8xlarge';
const story = new Story();
const app = (gibibytes: number) =>
  story.synthesize({
    instanceType: TYPE,
    add: ({ capacity, models }) =>
      capacity.addPool('weights', {
        size: Size.gibibytes(gibibytes),
        source: PoolSource.fromBucket(models, 'v1/', { version: 'v1' }),
      }),
  });

let nodes: LocalNode[];
let jobs: string[];

/** The memory that ECS will give to no user's task. */
function withheld(node: LocalNode): number {
  const used = node.tasks().reduce((sum, { family, needs }) => sum + (family === 'job' ? needs.memory : 0), 0);
  return Math.floor(hardwareOf(TYPE).memTotalKiB / 1024) - node.remaining().memory - used;
}

async function expectPoolOf(gibibytes: number): Promise<void> {
  const pool = { name: 'weights', state: 'ready', mountable: true, sizeMiB: gibibytes * GIB };
  await until(async () => {
    expect(nodes.map(withheld)).toEqual(nodes.map(() => gibibytes * GIB));
    expect(await story.status(nodes)).toMatchObject(
      nodes.map(() => ({ stack: { state: 'current' }, node: { state: 'ready', problems: [], pools: [pool] } })),
    );
  });
  expect(nodes.map((node) => modelIn(node, 'weights@v1'))).toEqual(nodes.map(() => 'v1'));
  expect(await story.findings()).toEqual([]);
  story.expectRunning(jobs);
  story.expectNoneLeft();
}

beforeAll(async () => {
  await story.start(app(142));
  nodes = await story.launch(2);
  // The first has room for the old placeholder and its successors at once. The second has room only for the growth.
  jobs = [await story.startJob(nodes[0], 8 * GIB), await story.startJob(nodes[1], 90 * GIB)];
  await expectPoolOf(142);
});

test('busy nodes hold the larger pool, without loading it again', async () => {
  const calls = story.sandbox.calls.length;
  const gapWhereThereIsRoom = story.watch(() => 142 * GIB - withheld(nodes[0]));
  await story.deploy(app(150));
  await expectPoolOf(150);
  expect(gapWhereThereIsRoom.most).toBe(0);
  expect(story.sandbox.calls.slice(calls).filter(({ action }) => action === 's3:GetObject')).toEqual([]);
  // The deploy did take the DAEMON service's placeholder away.
  expect(nodes.flatMap((node) => node.tasks()).filter(({ service }) => service)).toEqual([]);
});

test('they stay past the five minutes in which a node without its placeholder used to retire', () =>
  throughout(5.5 * MINUTE, () => {
    story.expectNoneLeft();
    expect(nodes.map(withheld)).toEqual([150 * GIB, 150 * GIB]);
  }));

test('a node that reboots holds it again, and so does a new one', async () => {
  await nodes[0].reboot();
  nodes.push(...(await story.launch(1)));
  jobs = [jobs[1], await story.startJob(nodes[2], 90 * GIB)];
  await expectPoolOf(150);
});

test('after a rollback, old and new nodes hold 142 GiB, and none holds it twice', async () => {
  await story.deploy(app(142));
  await expectPoolOf(142);
});
