import { Duration, Size } from 'aws-cdk-lib/core';
import { PoolSource } from '../../lib';
import type { LocalNode } from '../sandbox/node/local-node';
import { MINUTE, Story, throughout, until } from './story';

/* The stack is destroyed over an idle node and a busy one. Both hold every kind of placeholder. */

jest.setTimeout(10 * MINUTE);

const story = new Story();
const app = () =>
  story.synthesize({
    instanceType: 'r7i.8xlarge',
    // With the default, each node would look at its group only after 15 minutes.
    props: () => ({ minCapacity: 2, idleTimeout: Duration.seconds(15), reservations: { monitoring: { cpu: 512 } } }),
    add: ({ capacity, models }) =>
      capacity.addPool('weights', { size: Size.gibibytes(100), source: PoolSource.fromBucket(models, 'v1/') }),
  });

let idle: LocalNode;
let busy: LocalNode;
let job: string;
let destroyed: Promise<void>;

beforeAll(async () => {
  await story.start(app());
  [idle, busy] = await story.launch(2);
  story.sandbox.startScaling({ minuteMs: 5000 });
  job = await story.startJob(busy);
  for (const reservation of ['own', 'persisted --persist']) {
    expect(await story.cli(`reserve ${reservation} --memory 1GiB --capacity fleet --wait`)).toMatchObject({ exit: 0 });
  }
});

test('the idle node leaves, and the deletion waits for the job', async () => {
  story.expectNoneLeft();
  destroyed = story.sandbox.destroy({ timeoutMs: 9 * MINUTE });
  destroyed.catch(() => {});
  await until(() => expect(idle.terminated).toBe(true));
  await throughout(MINUTE / 2, () => {
    story.expectRunning([job]);
    expect(story.sandbox.capacities).toHaveLength(1);
  });
});

test('when the job ends, so does the deletion, and no node was launched or refused a call', async () => {
  await busy.endTask(job);
  await destroyed;
  expect(story.sandbox.deployer.events.at(-1)).toMatchObject({ status: 'DELETE_COMPLETE' });
  expect(story.sandbox.nodes.map(({ terminated }) => terminated)).toEqual([true, true]);
  story.expectNoneRefused();
});
