import type { LocalNode } from '../sandbox/node/local-node';
import { MINUTE, Story, throughout, until } from './story';

/* A new image outdates three busy nodes, and an operator replaces them one at a time. */

jest.setTimeout(10 * MINUTE);

const SIZE = 3;
/** Several of the command's looks. */
const A_WHILE = 25_000;
const story = new Story();
const app = () => story.synthesize({ props: () => ({ minCapacity: SIZE }) });

let old: LocalNode[];
const jobs = new Map<LocalNode, string>();

beforeAll(async () => {
  // A replacement joins only when the test lets it.
  await story.start(app(), { node: { holdAt: 'registration' } });
  old = await story.launch(SIZE, { holdAt: undefined });
  for (const node of old) jobs.set(node, await story.startJob(node));
  story.sandbox.startScaling({ minuteMs: 5000 });
});

test('the deploy outdates the nodes, and drains none', async () => {
  story.sandbox.parameters.releaseImages();
  await story.deploy(app());
  await story.expectAgainstStack(old, 'outdated');
  story.expectNoneLeft();
});

test('each node waits for the job of the one before, and then for its replacement', async () => {
  const out = story.watch(() => SIZE - story.inService().length);
  const retired = story.cli('retire --capacity fleet --outdated --max-concurrency 1 --wait --yes');
  const expectOldInService = (count: number) =>
    expect(story.inService().filter((node) => old.includes(node))).toHaveLength(count);

  for (let turn = 1; turn <= SIZE; turn++) {
    await until(() => expectOldInService(SIZE - turn));
    const leaving = [...jobs.keys()].find((node) => !story.inService().includes(node));
    if (turn === 1) await throughout(A_WHILE, () => expectOldInService(SIZE - turn));
    story.expectRunning([...jobs.values()]);
    await leaving.endTask(jobs.get(leaving));
    jobs.delete(leaving);

    await until(() => expect(leaving.terminated).toBe(true));
    const replacement = await story.heldReplacement();
    if (turn < SIZE) await throughout(A_WHILE, () => expectOldInService(SIZE - turn));
    await replacement.resume();
  }

  expect(await retired).toMatchObject({ exit: 0, instances: old.map(() => ({ outcome: 'done' })) });
  expect(out.most).toBe(1);
});

test('the fleet is whole and current, and a second run retires nothing', async () => {
  const fresh = story.sandbox.nodes.slice(SIZE);
  await story.expectAgainstStack(fresh, 'current');
  expect(await story.cli('retire --capacity fleet --outdated --max-concurrency 1 --yes')).toMatchObject({ exit: 0 });
  expect(story.inService().map(({ id }) => id)).toEqual(fresh.map(({ id }) => id));
  expect(fresh).toHaveLength(SIZE);
  expect(await story.findings()).toEqual([]);
});
