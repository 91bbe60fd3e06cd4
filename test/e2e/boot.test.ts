import * as fs from 'node:fs';
import { NODE_PATHS } from '../../lib/model/layout';
import { NOT_LOADED } from '../sandbox/node/gpus/gpus';
import { eventually } from '../support/eventually';
import { Deployment } from './bed';

/* Boots by the real boot.sh. The other files' nodes take its steps one at a time, as the first release's script does. */

const bed = new Deployment();
const has = (node, file) => fs.existsSync(node.path(file));
const joinMetrics = (node) => node.daemon.log.match(/"joinSeconds":[\d.]+/g) ?? [];
/** Holds the build of the placeholder image until the test lets go. */
const SLOW_DOCKER = 'until [ -e "$ECS_HPC_ROOT/go" ]; do sleep 0.05; done';

test('the daemon starts beside the steps, and gets the state, then the GPUs, only as the boot lets go', async () => {
  const options = { capacity: 'gpu', holdAt: 'boot', bootScript: true, standIns: { docker: SLOW_DOCKER } } as const;
  const node = await bed.sandbox.launch(options);
  node.gpus.fail(9, NOT_LOADED);
  const booted = node.resume();
  booted.catch(() => {});
  await eventually(() => expect(node.daemon.pid).toBeDefined());
  await eventually(() => expect(node.read('/run/ecs-hpc/boot-steps.json')).toMatch(/starting the agent[^}]*done/));
  expect(has(node, '/run/ecs-hpc/membership.json')).toBe(false);

  node.write('/go', '');
  await eventually(() => expect(has(node, '/run/ecs-hpc/membership.json')).toBe(true));
  expect([has(node, NODE_PATHS.socket), has(node, NODE_PATHS.gate)]).toEqual([false, false]);

  const asked = node.gpus.calls.length;
  await eventually(() => expect(node.gpus.calls.length).toBeGreaterThan(asked + 5));
  expect(node.daemon.log).not.toMatch(/gpu/i);

  node.gpus.answerFor(1);
  await booted;
  await eventually(() => expect(node.attributes()).toMatchObject({ 'hpc.gpu': 'healthy:1/1', 'hpc.state': 'ready' }));
  await eventually(() => expect(joinMetrics(node)).toHaveLength(1));
  expect(has(node, NODE_PATHS.agentAnswered)).toBe(true);

  await node.daemon.stop();
  await node.startDaemon();
  const { boot } = (await bed.json(`status --boot --instance ${node.id}`)).instances[0].node;
  const step = (name) => boot.steps.find((each) => each.name === name);
  expect(boot.steps.filter(({ outcome }) => outcome !== 'done')).toEqual([]);
  expect(step('waiting for gpu').startMs).toBeLessThan(step('building the placeholder image').endMs);
  expect(step('installing nodejs24').endMs).toBeLessThanOrEqual(step('writing ecs.config').startMs);
  expect(step('joining the cluster').endMs).toBe(boot.joinedMs);
  expect(joinMetrics(node)).toEqual([`"joinSeconds":${boot.joinedMs / 1000}`]);

  const { stdout } = await bed.text(`status --boot --instance ${node.id}`);
  expect(stdout).toMatch(/^Boot of i-\w+: joined .* after power-on$/m);
  expect(stdout).toMatch(/^waiting for gpu .* \| *#+ *\| +done$/m);
});

test('a failed step ends the wait for GPUs with its own cause, and the daemon has touched nothing', async () => {
  const standIns = { docker: 'echo no space left >&2; exit 1' };
  const node = await bed.sandbox.launch({ capacity: 'gpu', holdAt: 'boot', bootScript: true, standIns });
  node.gpus.setDeviceNodes(0);
  await expect(node.resume()).rejects.toThrow(/no space left\s*$/);
  expect([has(node, NODE_PATHS.gate), has(node, '/run/ecs-hpc/membership.json')]).toEqual([false, false]);

  // As an operator may on a kept node.
  await node.startDaemon();
});

test('a boot script that starts the daemon itself gets a timeline too, and one without is told to upgrade', async () => {
  const node = await bed.launch('spare');
  const drawn = async () => (await bed.text(`status --boot --instance ${node.id}`)).stdout;
  expect(node.standInCalls().filter((call) => call.startsWith('systemctl start'))).toEqual([]);
  expect(await drawn()).toMatch(/^joining the cluster .* done$/m);

  await node.daemon.stop();
  for (const name of ['boot-steps', 'joined']) fs.rmSync(node.path(`/run/ecs-hpc/${name}.json`));
  await node.startDaemon();
  expect(await drawn()).toMatch(/not timed, since it booted with an older agent.*upgrade/);
  expect(joinMetrics(node)).toHaveLength(1);
});
