import * as fc from 'fast-check';
import { ModuleState } from '../../../../../agent/core/modules/module-state';
import { EMPTY_STATE } from '../../../../../agent/core/state/state';
import { loanOf } from '../../../../../agent/features/partitions/plan';
import { GIB, MINUTE, SimulatedNode } from '../../simulated-node';

class PartitionNode extends SimulatedNode {
  constructor(partition: object = { kind: 'lendable' }) {
    super({ spec: { partition } });
  }

  submit(request) {
    return super.submit({ verb: 'partition', ...request });
  }

  assign(name, options = {}) {
    return this.ask({ action: 'assign', name, ...options });
  }

  takeBack(name, options = {}) {
    return this.ask({ action: 'release', name, ...options });
  }

  /** As ECS has it: the attribute, and the placeholders that keep the instance busy. */
  get truth() {
    return [this.instance.attributes['hpc.partition'], this.placeholders().map(({ needs }) => needs.memory)];
  }
}

const SHARED = ['shared', []];
const NIGHTLY = ['nightly', [6]];

test('a loan outlasts a restart and a lost state, and ends by release', async () => {
  const node = new PartitionNode();
  expect(await node.assign('nightly')).toMatchObject({ outcome: 'done', partition: { kind: 'lent', state: 'active' } });
  expect(node.agent.status().keptBusy).toBe(true);
  for (const disk of [node.disk, JSON.stringify(EMPTY_STATE)]) {
    node.disk = disk;
    node.restart();
    await node.run(3000);
    expect(node.truth).toEqual(NIGHTLY);
  }
  expect(await node.takeBack('other')).toMatchObject({ outcome: 'done', partition: { name: 'nightly' } });
  expect(await node.takeBack('nightly')).toMatchObject({ outcome: 'done', partition: undefined });
  expect(node.truth).toEqual(SHARED);
});

test('a lease counts from the issue time, and the next partition can follow at once', async () => {
  const node = new PartitionNode();
  await node.assign('nightly', { forMs: 10 * MINUTE, issuedAt: node.time - 4 * MINUTE });
  await node.run(5 * MINUTE, 10_000);
  expect(node.truth).toEqual(NIGHTLY);
  node.time += 2 * MINUTE;
  expect((await node.assign('weekly', { forMs: MINUTE })).outcome).toBe('done');
  expect(node.truth).toEqual(['weekly', [6]]);
  await node.run(2 * MINUTE, 10_000);
  expect(node.truth).toEqual(SHARED);
});

test('a second partition, a late assignment and a dry run change nothing', async () => {
  const node = new PartitionNode();
  await node.takeBack('late');
  expect((await node.assign('late', { issuedAt: node.time - MINUTE })).outcome).toBe('refused');
  expect((await node.assign('trial', { dryRun: true })).message).toMatch(/^would lend/);
  const [first, second] = await Promise.all([node.assign('nightly'), node.assign('weekly')]);
  expect([first.outcome, second.outcome, second.partition.name]).toEqual(['done', 'refused', 'nightly']);
  expect(node.truth).toEqual(NIGHTLY);
});

test('it is not done until ECS has the attribute', async () => {
  const node = new PartitionNode();
  node.fault = (action) => (action === 'PutAttributes' ? 'throttle' : undefined);
  expect(await node.assign('nightly')).toMatchObject({
    outcome: 'waiting',
    message: expect.stringContaining('ECS does not know yet'),
    partition: { state: 'assigning' },
  });
  node.fault = () => undefined;
  await node.run(5000);
  expect(node.agent.status().partition.state).toBe('active');
});

test('a full node is lent at once, and its task runs on and is named', async () => {
  const node = new PartitionNode();
  const job = node.queueJob(100 * GIB);
  expect((await node.assign('nightly')).outcome).toBe('waiting');
  expect(node.truth).toEqual(['nightly', []]);
  expect(node.agent.status().partition.foreignTasks).toEqual([{ family: 'job', taskId: node.ecs.task(job).id }]);
  node.ecs.containerExited(job);
  await node.run(10_000);
  expect(node.truth).toEqual(NIGHTLY);
});

test('a dedicated node cannot be lent, holds no placeholder, and names foreign tasks but no daemon', async () => {
  const node = new PartitionNode({ kind: 'dedicated', name: 'nightly' });
  node.addDaemonService('metrics', { memory: 64, cpu: 0 });
  for (let count = 0; count < 12; count++) node.queueJob(GIB);
  await node.run(3000);
  expect((await node.assign('weekly')).message).toMatch(/dedicated to partition "nightly"/);
  expect(node.truth).toEqual(['nightly', []]);
  expect(node.agent.status().partition).toMatchObject({ foreignTaskCount: 12, foreignTasks: { length: 10 } });
});

test('after any history of requests, faults and restarts, ECS agrees with the last accepted request', async () => {
  const step = fc.record({
    action: fc.constantFrom('assign', 'release'),
    name: fc.constantFrom('a', 'b'),
    fault: fc.constantFrom(undefined, 'throttle' as const, 'lost-reply' as const),
    restart: fc.boolean(),
  });
  const property = fc.asyncProperty(fc.array(step, { maxLength: 8 }), async (steps) => {
    const node = new PartitionNode();
    let holder: string | undefined;
    for (const { action, name, fault, restart } of steps) {
      node.fault = () => fault;
      node.submit({ action, name });
      if (action === 'assign') holder ??= name;
      else if (holder === name) holder = undefined;
      await node.run(1000);
      if (restart) node.restart();
      expect(loanOf(new ModuleState('partition', node.agent.context.store.state))?.partition).toBe(holder);
    }
    node.fault = () => undefined;
    await node.run(3 * MINUTE, 5000);
    expect(node.truth).toEqual(holder ? [holder, [6]] : SHARED);
  });
  await fc.assert(property, { seed: 7, numRuns: 40 });
});

test('a loan that is over on arrival is refused, and the earlier loan stays', async () => {
  const node = new PartitionNode();
  await node.assign('nightly', { issuedAt: node.time - 90 * MINUTE });
  const late = await node.assign('nightly', { forMs: 30 * MINUTE, issuedAt: node.time - 60 * MINUTE });
  expect(late).toMatchObject({ outcome: 'refused', message: expect.stringContaining('is over') });
  await node.run(1000);
  expect(node.truth).toEqual(NIGHTLY);
});

test('a loan that open-ended holds leave no room for is refused', async () => {
  const node = new PartitionNode();
  node.send({ verb: 'reserve', name: 'all', memory: 100 * GIB, cpu: 0 });
  expect(await node.assign('nightly')).toMatchObject({
    outcome: 'refused',
    message: expect.stringMatching(/needs 6 MiB/),
  });
});

test('a change that has been undone by the time of its reply is not done', async () => {
  const node = new PartitionNode();
  const brief = node.submit({ action: 'assign', name: 'nightly', forMs: 1000 });
  await node.run(3000);
  expect(brief.reply().outcome).toBe('refused');
  await node.assign('nightly');
  const release = node.submit({ action: 'release', name: 'nightly' });
  await node.assign('nightly');
  expect(release.reply().outcome).toBe('refused');
});
