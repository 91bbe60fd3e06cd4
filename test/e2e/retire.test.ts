import { InstanceType } from 'aws-cdk-lib/aws-ec2';
import { eventually } from '../support/eventually';
import { Deployment, expectRemaining, GIB } from './bed';
import { hasTerminals, startCliOnTerminal } from './cli';

const bed = new Deployment();

const expectTerminated = (node) => eventually(() => expect(node.terminated).toBe(true));
const terminationsOf = (node) =>
  bed
    .callsSince(0, /TerminateInstance/)
    .filter(({ input, outcome }) => input.InstanceId === node.id && outcome === 'ok');
const shrankFor = (node) => terminationsOf(node).map(({ input }) => String(input.ShouldDecrementDesiredCapacity));

async function busyNode() {
  const node = await bed.launch('spare');
  const free = node.remaining().memory;
  const job = await bed.startJob(node);
  expect((await node.run('ecs-hpc-agent reserve cache --memory=2GiB')).code).toBe(0);
  return { node, free, job };
}

test('the task runs on; then the placeholders are let go and the group shrinks', async () => {
  const { node, free, job } = await busyNode();
  const { code, stderr } = await bed.text(`retire --instance ${node.id} --yes`);
  expect(code).toBe(0);
  expect(stderr).toMatch(new RegExp(`will be drained.*${node.id}.*group shrinks`, 's'));

  expect((await bed.json(`status --instance ${node.id}`)).instances).toMatchObject([
    { ecs: { status: 'DRAINING' }, node: { state: 'retiring', retirement: { replace: false } } },
  ]);
  expect(await bed.statusOfTask(job)).toBe('RUNNING');
  expect(node.remaining().memory).toBe(free - 3 * GIB);

  const calls = bed.sandbox.calls.length;
  node.endTask(job);
  await expectTerminated(node);
  const actions = bed.callsSince(calls, /StopTask|TerminateInstance/).map(({ action }) => action);
  expect([...new Set(actions)]).toEqual(['ecs:StopTask', 'autoscaling:TerminateInstanceInAutoScalingGroup']);
  expect(shrankFor(node)).toEqual(['true']);
});

test('a task that outlasts --deadline is stopped then, and the node goes', async () => {
  const { node, job } = await busyNode();
  const { exit, instances } = await bed.json(`retire --instance ${node.id} --deadline 6s --yes`);
  expect(exit).toBe(0);
  await eventually(() => expect(node.standInCalls()).toContainEqual(expect.stringMatching(/^docker stop /)));
  expect(Date.now()).toBeGreaterThanOrEqual(Date.parse(instances[0].retirement.deadline));
  // The sandbox has no containers for `docker stop` to end.
  node.endTask(job, 143);
  await expectTerminated(node);
});

test('a drain from outside, as for Spot or scale-in, ends with the placeholders let go', async () => {
  const { node, free, job } = await busyNode();
  await bed.ecs('updateContainerInstancesState', {
    containerInstances: [node.containerInstanceArn],
    status: 'DRAINING',
  });
  expect((await bed.json(`status --instance ${node.id}`)).instances[0].ecs).toMatchObject({
    status: 'DRAINING',
    remaining: { memoryMiB: free - 3 * GIB },
  });
  node.endTask(job);
  await expectRemaining(node, free);
  expect(terminationsOf(node)).toEqual([]);
});

(hasTerminals ? test : test.skip)(
  `on a terminal it asks first${hasTerminals ? '' : " (skipped: util-linux's script is not on PATH)"}`,
  async () => {
    const node = await bed.launch('spare');
    async function answer(typed: string, env = {}) {
      const run = startCliOnTerminal(`retire --instance ${node.id}`, { ...bed.sandbox.env(), ...env });
      await eventually(() => expect(run.seen.stdout).toMatch(new RegExp(`${node.id}.*Retire 1 instance\\?`, 's')));
      run.child.stdin.write(typed);
      return run.ended;
    }

    const declined = await bed.changesNothing(() => answer('\r', { NO_COLOR: '1' }));
    expect(declined).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/Finding instances.*nothing was retired/s),
    });
    expect(declined.stdout).not.toMatch(/\[\d+m/);

    expect((await answer('y\r')).code).toBe(0);
    await expectTerminated(node);
  },
);

test('--outdated replaces only the nodes that cannot follow a deploy', async () => {
  const old = await bed.launch();
  const job = await bed.startJob(old);
  const retire = (flags = '') => bed.json(`retire --outdated --capacity gpu --yes${flags}`, 'Operator');
  expect(await bed.changesNothing(retire)).toMatchObject({ exit: 0, instances: [{ outcome: 'skipped' }] });

  const instanceTypes = [new InstanceType('g6e.8xlarge')];
  await bed.sandbox.deploy(bed.synthesize({ instanceTypes, updateRunningInstances: false }));
  const young = await bed.launch();
  expect(await bed.json(`apply --instance ${old.id} --wait`, 'Operator')).toMatchObject({
    exit: 0,
    instances: [{ stack: { state: 'outdated' } }],
  });
  const retiring = retire(' --wait');
  await eventually(async () => expect((await bed.describe(old)).status).toBe('DRAINING'));
  old.endTask(job);
  const { exit, instances } = await retiring;
  expect(exit).toBe(0);
  expect(Object.fromEntries(instances.map(({ instanceId, outcome }) => [instanceId, outcome]))).toEqual({
    [old.id]: 'done',
    [young.id]: 'skipped',
  });
  expect(old.terminated).toBe(true);
  expect(shrankFor(old)).toEqual(['false']);
  expect((await bed.describe(young)).status).toBe('ACTIVE');
}, 120_000);
