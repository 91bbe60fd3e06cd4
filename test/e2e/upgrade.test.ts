import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { NODE_PATHS } from '../../lib/model/layout';
import { Deployment } from './bed';

const OLD_BUILD = '000000000001';
const ARCHIVE = path.join(__dirname, '../../bundle/agent.tar.gz');

const hasTools = spawnSync('sh', ['-c', 'command -v jq && command -v sha256sum']).status === 0;
const testWithTools = hasTools ? test : test.skip;
const unlessSkipped = hasTools ? '' : " (skipped: the node's download script needs jq and sha256sum on PATH)";

const bed = new Deployment();

/** A node that runs today's agent under another build's name. */
async function launchOldNode() {
  let newBuild: string;
  const node = await bed.launch('gpu', {
    env: { ARCHIVE },
    standIns: { aws: 'for last; do :; done; cp "$ARCHIVE" "$last"' },
    prepareRoot(root: string) {
      const current = path.join(root, NODE_PATHS.install, 'current');
      newBuild = fs.realpathSync(current);
      fs.writeFileSync(path.join(newBuild, 'build.json'), JSON.stringify({ version: '0.0.1', build: OLD_BUILD }));
      fs.renameSync(newBuild, path.join(newBuild, '..', OLD_BUILD));
      fs.rmSync(current);
      fs.symlinkSync(`versions/${OLD_BUILD}`, current);
    },
  });
  await bed.startJob(node);
  expect((await node.run('ecs-hpc-agent reserve cache --memory=2GiB')).code).toBe(0);
  return { node, newBuild };
}

testWithTools(
  `upgrade stops at a rollback, goes through on the next try, and disturbs nothing${unlessSkipped}`,
  async () => {
    const [first, second] = (await Promise.all([launchOldNode(), launchOldNode()])).sort((a, b) =>
      a.node.id.localeCompare(b.node.id),
    );
    const upgrade = (flags = '') => bed.json(`upgrade --capacity gpu${flags}`, 'Operator');
    const outdated = async () => (await bed.json('status')).instances.map(({ agentOutdated }) => agentOutdated);
    const tasks = () => [first, second].map(({ node }) => node.tasks().map(({ arn, lastStatus }) => [arn, lastStatus]));
    const [tasksBefore, calls, secondPid] = [tasks(), bed.sandbox.calls.length, second.node.daemon.pid];

    const would = { outcome: 'done', message: expect.stringContaining('would upgrade') };
    expect(await upgrade(' --dry-run')).toMatchObject({ exit: 0, instances: [would, would] });

    // A build that is on the node already is not unpacked again, so this one stays broken.
    fs.cpSync(path.join(first.newBuild, '..', OLD_BUILD), first.newBuild, { recursive: true });
    fs.writeFileSync(path.join(first.newBuild, 'daemon.js'), 'process.exit(1)');
    expect(await upgrade()).toMatchObject({
      exit: 1,
      instances: [
        { instanceId: first.node.id, outcome: 'refused', message: expect.stringContaining('rolled back') },
        { instanceId: second.node.id, outcome: 'skipped' },
      ],
    });
    expect(second.node.daemon.pid).toBe(secondPid);
    expect(await outdated()).toEqual([true, true]);

    expect(await upgrade()).toMatchObject({ exit: 0, instances: [{ outcome: 'done' }, { outcome: 'done' }] });
    expect(await outdated()).toEqual([false, false]);
    expect(tasks()).toEqual(tasksBefore);
    expect(bed.callsSince(calls, /^ecs:(Start|Stop)Task/)).toEqual([]);
  },
  180_000,
);
