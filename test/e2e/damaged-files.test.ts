import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { NODE_PATHS } from '../../lib/model/layout';
import { Sandbox, SSM_POLL_MS, synthesize } from '../sandbox';
import { eventually } from '../support/eventually';

/* The real daemon of the example's GPU capacity, started over each file that it reads. */

const RECORDS = ['clock', 'membership', 'gpu-arrival', 'gpu-verdict'].map((name) => `/run/ecs-hpc/${name}.json`);
const READ = [...RECORDS, NODE_PATHS.state, NODE_PATHS.spec];
const STRAYS = [NODE_PATHS.socket, NODE_PATHS.agentFailure, `${NODE_PATHS.state}.new`];

let sandbox: Sandbox;
beforeAll(async () => {
  sandbox = await Sandbox.start({ app: await synthesize(), instances: 0, newNodeDelayMs: SSM_POLL_MS });
});
afterAll(() => sandbox.stop());

async function restartedWith(damage, files) {
  const node = await sandbox.launch();
  await eventually(() => expect(node.attributes()['hpc.state']).toBe('ready'));
  await node.daemon.kill();
  for (const file of files) {
    fs.rmSync(node.path(file), { force: true });
    damage(node.path(file));
  }
  return node;
}

const ask = async (node, words) => JSON.parse((await node.run(`ecs-hpc-agent --json ${words}`)).stdout);

test.each([
  ['noise', (file) => fs.writeFileSync(file, '\0\xff{"vers'), READ],
  ['a folder', (file) => fs.mkdirSync(file), [...READ, NODE_PATHS.ecsConfig]],
  ['a named pipe', (file) => execFileSync('mkfifo', [file]), [...READ, NODE_PATHS.ecsConfig]],
  ['a later format', (file) => fs.writeFileSync(file, '{"version":2}'), RECORDS],
])('with %s in place of its files, the agent names each and goes on', async (_, damage, files) => {
  const node = await restartedWith(damage, [...files, ...STRAYS]);
  await node.startDaemon();
  const { pid } = node.daemon;

  expect((await ask(node, 'reserve cache --memory=1GiB')).outcome).toBe('done');
  const { problems } = (await ask(node, 'status')).status;
  for (const file of files) expect(problems.map(({ message }) => message).join('\n')).toContain(node.path(file));
  for (const file of RECORDS)
    expect(fs.readdirSync(node.path('/run/ecs-hpc')).join()).toContain(`${file.split('/').pop()}.damaged-`);
  // The ECS agent can still restart.
  expect((await node.run('ecs-hpc-agent gpu verify')).code).toBe(0);
  expect([node.daemon.pid, node.terminated]).toEqual([pid, false]);
  await node.daemon.kill();
});

test('with no usable spec, the agent stays down and says which file it needs', async () => {
  const node = await restartedWith((file) => fs.writeFileSync(file, '{'), [NODE_PATHS.spec, '/run/ecs-hpc/spec.json']);
  node.daemon.start();
  await eventually(() => expect(node.daemon.exitCode).toBe(78));
  expect((await ask(node, 'status')).message).toContain(node.path(NODE_PATHS.spec));
});

test('it stays down even if it cannot record why', async () => {
  const files = [NODE_PATHS.spec, '/run/ecs-hpc/spec.json', NODE_PATHS.agentFailure];
  const node = await restartedWith((file) => fs.mkdirSync(file), files);
  node.daemon.start();
  await eventually(() => expect(node.daemon.exitCode).toBe(78));
});
