import { Size } from 'aws-cdk-lib/core';
import { PoolSource } from '../../lib';
import { modelIn } from './runtime';
import { MINUTE, Story, until } from './story';

/* Two nodes are refreshed to v2, and then the group scales out. */

jest.setTimeout(10 * MINUTE);

const story = new Story();
const app = (version: string) =>
  story.synthesize({
    props: (models) => ({ livePools: { sources: ['v1/', 'v2/'].map((it) => PoolSource.fromBucket(models, it)) } }),
    add: ({ capacity, models }) =>
      capacity.addPool('weights', {
        size: Size.gibibytes(2),
        source: PoolSource.fromBucket(models, `${version}/`, { version }),
      }),
  });
const refresh = (pool: string, flags = '') =>
  story.cli(`pool refresh ${pool} --capacity fleet --source s3://models/v2/ --source-version v2 --wait${flags}`);
const versionsOf = (pool: string) => story.sandbox.nodes.map((node) => modelIn(node, pool));

beforeAll(async () => {
  await story.start(app('v1'));
  await story.launch(2);
  const create = 'pool create adapter --capacity fleet --size 1GiB --source s3://models/v1/ --source-version v1';
  expect(await story.cli(`${create} --persist --wait`)).toMatchObject({ exit: 0 });
});

test('status and doctor name the node that came with the old version', async () => {
  expect(await refresh('weights')).toMatchObject({ exit: 0 });
  expect(await refresh('adapter')).toMatchObject({ exit: 0 });
  const refreshed = story.sandbox.nodes.map(({ id }) => id).sort();
  const [third] = await story.launch(1);
  expect(versionsOf('weights')).toEqual(['v2', 'v2', 'v1']);
  expect(versionsOf('adapter')).toEqual(['v2', 'v2', 'v1']);

  const variants = [
    { value: 'v2', instanceIds: refreshed },
    { value: 'v1', instanceIds: [third.id] },
  ];
  const { differences } = await story.cli('status --capacity fleet');
  for (const pool of ['weights', 'adapter']) {
    expect(differences).toContainEqual({ capacity: 'fleet', subject: `pool "${pool}"`, variants });
  }
  expect(await story.findings()).toContainEqual(
    expect.objectContaining({ check: 'differences', instanceIds: [third.id] }),
  );
});

test('with --persist that node gets the new version, and the next has it before it joins', async () => {
  expect(await refresh('adapter', ' --persist')).toMatchObject({ exit: 0 });
  const fourth = await story.sandbox.launch({ holdAt: 'registration' });
  expect(versionsOf('adapter')).toEqual(['v2', 'v2', 'v2', 'v2']);
  await fourth.resume();
});

test("a pool of the stack's cannot be persisted, and the deploy that the message asks for makes all alike", async () => {
  expect(await refresh('weights', ' --persist')).toMatchObject({
    exit: 1,
    code: 'not-persisted',
    message: expect.stringContaining('deploy'),
  });
  await story.deploy(app('v2'));
  await until(() => expect(versionsOf('weights')).toEqual(['v2', 'v2', 'v2', 'v2']));
  await story.expectAgainstStack(story.sandbox.nodes, 'current');
  expect((await story.cli('status --capacity fleet')).differences).toEqual([]);
  expect(await story.findings()).toEqual([]);
  story.expectNoneLeft();
});
