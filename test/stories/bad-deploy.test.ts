import * as fs from 'node:fs';
import * as path from 'node:path';
import { Duration, Size } from 'aws-cdk-lib/core';
import * as today from '../../lib';
import { SPEC_VERSION } from '../../lib/model/spec';
import { TODAY } from '../compat/release';
import type { LocalNode } from '../sandbox/node/local-node';
import { buildIn, libraryWithBrokenAgent } from './builds';
import { modelIn } from './runtime';
import { MINUTE, Story, until } from './story';

/* Deploys that no node can take reach three busy nodes. The association sends to one of three at a time. */

jest.setTimeout(10 * MINUTE);

const BROKEN_BUILD = 'bad000000bad';
const story = new Story();
const app = ({ library = today, version = 'v1', waits = false } = {}) =>
  story.synthesize({
    library,
    props: () => ({
      reservations: { monitoring: { memory: Size.gibibytes(1) } },
      instanceUpdateTimeout: waits ? Duration.minutes(2) : undefined,
    }),
    add: ({ capacity, models }) =>
      capacity.addPool('weights', {
        size: Size.mebibytes(16),
        source: library.PoolSource.fromBucket(models, `${version}/`, { version }),
      }),
  });

/** As from a library that writes a spec which its own agent cannot read. */
function withUnreadableSpec(assembly: string): string {
  const file = path.join(assembly, 'Story.template.json');
  const template = fs.readFileSync(file, 'utf8');
  const start = (version: number) => `\\"version\\":${version},\\"region\\"`;
  const spoiled = template.replaceAll(start(SPEC_VERSION), start(SPEC_VERSION + 1));
  expect(spoiled === template).toBe(false);
  fs.writeFileSync(file, spoiled);
  return assembly;
}

let broken: typeof today;
let nodes: LocalNode[];
let tasks: string[];

/** What the nodes answered to the association's latest run, if they failed it. The others must have been spared. */
async function expectOneFailure(message: RegExp): Promise<void> {
  await story.sandbox.stateManager.idle();
  const [{ runs }] = story.sandbox.stateManager.associations;
  const tried = runs.filter(({ status }) => status !== 'Skipped');
  expect(tried.map(({ status, output }) => [status, output])).toEqual([['Failed', expect.stringMatching(message)]]);
}

async function expectAsBefore(): Promise<void> {
  const node = { agent: { build: buildIn(TODAY) }, pools: [{ sourceVersion: 'v1', mountable: true }] };
  await until(async () => expect(await story.status(nodes)).toMatchObject(nodes.map(() => ({ node }))));
  expect(nodes.map((it) => modelIn(it, 'weights'))).toEqual(['v1', 'v1', 'v1']);
  story.expectRunning(tasks);
  story.expectNoneLeft();
}

async function expectApplyToStopAtOne(): Promise<void> {
  const { exit, instances } = await story.cli('apply --capacity fleet --wait');
  expect([exit, ...instances.map(({ outcome }) => outcome).sort()]).toEqual([1, 'refused', 'skipped', 'skipped']);
}

beforeAll(async () => {
  broken = libraryWithBrokenAgent(BROKEN_BUILD);
  await story.start(app());
  story.sandbox.s3.put('models', 'too-large/model', Buffer.alloc(17 * 1024 * 1024));
  nodes = await story.launch(3);
  await Promise.all(nodes.map((node) => story.startJob(node)));
  await story.sandbox.stateManager.idle();
  tasks = nodes.flatMap((node) => node.tasks().map(({ arn }) => arn));
});

test('an agent that does not start is tried on one node, which goes back to the build that it had', async () => {
  const pids = nodes.map(({ daemon }) => daemon.pid);
  await story.deploy(app({ library: broken, version: 'v2' }));
  await expectOneFailure(/build bad000000bad did not come up.*rolled back/);
  expect(nodes.filter(({ daemon }) => pids.includes(daemon.pid))).toHaveLength(2);
  await expectApplyToStopAtOne();
  await expectAsBefore();
  expect(await story.findings()).toContainEqual(expect.objectContaining({ check: 'association' }));
});

test('a spec that the agent cannot read is refused by one node', async () => {
  await story.deploy(withUnreadableSpec(app({ version: 'v3' })));
  await expectOneFailure(/keeps the spec that it had/);
  await expectAsBefore();
});

test('a model that does not fit its pool is tried on one node, which keeps the old one', async () => {
  await story.deploy(app({ version: 'too-large' }));
  await expectOneFailure(/weights/);
  await expectApplyToStopAtOne();
  await expectAsBefore();
  expect(await story.findings()).toContainEqual(expect.objectContaining({ check: 'convergence' }));
});

test('a deploy of what the stack was before makes every node current', async () => {
  await story.deploy(app({ waits: true }));
  await story.expectAgainstStack(nodes, 'current');
  await expectAsBefore();
  expect(await story.findings()).toEqual([]);
});

test('a deploy that waits for the nodes is rolled back by the bad agent', async () => {
  await expect(story.deploy(app({ library: broken, waits: true }))).rejects.toThrow(/Association/);
  expect(story.sandbox.deployer.events.at(-1)).toMatchObject({ status: 'UPDATE_ROLLBACK_COMPLETE' });
  await story.expectAgainstStack(nodes, 'current');
  await expectAsBefore();
  story.expectNoneRefused();
});
