import * as fs from 'node:fs';
import * as path from 'node:path';
import { Size } from 'aws-cdk-lib/core';
import { NODE_PATHS } from '../../lib/model/layout';
import { describeWithRelease, releasedTree, TODAY } from '../compat/release';
import type { LocalNode } from '../sandbox/node/local-node';
import { buildIn } from './builds';
import { modelIn } from './runtime';
import { GIB, MINUTE, Story, until } from './story';

/* A team moves from the first release to today's, and changes its stack in the same deploy. */

jest.setTimeout(10 * MINUTE);

describeWithRelease('busy nodes of the first release', () => {
  const story = new Story();
  const app = (tree: string, version: string, monitoringGiB: number) => {
    const library = require(path.join(tree, 'lib'));
    return story.synthesize({
      library,
      props: () => ({ reservations: { monitoring: { memory: Size.gibibytes(monitoringGiB) } } }),
      add: ({ capacity, models }) =>
        capacity.addPool('weights', {
          size: Size.gibibytes(2),
          source: library.PoolSource.fromBucket(models, `${version}/`, { version }),
        }),
    });
  };

  let nodes: LocalNode[];
  let jobs: string[];
  let roomAtFirst: number;

  async function expectToday(version: string, roomLostGiB: number[]): Promise<void> {
    await story.expectAgainstStack(nodes, 'current');
    const node = { agent: { build: buildIn(TODAY) }, state: 'ready', problems: [] };
    await until(async () => expect(await story.status(nodes)).toMatchObject(nodes.map(() => ({ node }))));
    expect(nodes.map((it) => modelIn(it, 'weights'))).toEqual(nodes.map(() => version));
    await until(() => expect(nodes.map((it) => (roomAtFirst - it.remaining().memory) / GIB)).toEqual(roomLostGiB));
    story.expectRunning(jobs);
    story.expectNoneLeft();
    story.expectNoneRefused();
  }

  beforeAll(async () => {
    const release = releasedTree();
    await story.start(app(release, 'v1', 1));
    nodes = await story.launch(2, {
      prepareRoot(root: string) {
        const [install, version] = [path.join(root, NODE_PATHS.install), `versions/${buildIn(release)}`];
        fs.rmSync(install, { recursive: true });
        fs.cpSync(path.join(release, 'bundle/agent'), path.join(install, version), { recursive: true });
        fs.symlinkSync(version, path.join(install, 'current'));
      },
    });
    jobs = await Promise.all(nodes.map((node) => story.startJob(node)));
    expect(await story.cli('reserve cache --memory 1GiB --capacity fleet --wait')).toMatchObject({ exit: 0 });
    expect(await story.status(nodes)).toMatchObject(
      nodes.map(() => ({ node: { agent: { build: buildIn(release) } } })),
    );
    roomAtFirst = nodes[0].remaining().memory;
  });

  test('are upgraded by the deploy, and take its model and its larger reservation', async () => {
    await story.deploy(app(TODAY, 'v2', 3));
    // The version before stays for a while, and takes 2 GiB.
    await expectToday('v2', [4, 4]);
  });

  test('follow the next deploy too, and doctor doubts only their launch settings', async () => {
    await story.deploy(app(TODAY, 'v3', 2));
    await expectToday('v3', [3, 3]);
    const unseen = { check: 'convergence', verdict: 'warning', message: expect.stringContaining('launch settings') };
    expect(await story.findings()).toMatchObject([unseen]);
  });

  test('come back from a reboot with what the stack says now', async () => {
    const [node] = nodes;
    await node.reboot();
    jobs[0] = await story.startJob(node);
    await expectToday('v3', [1, 3]);
  });
});
