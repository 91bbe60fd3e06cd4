import { EMPTY_STATE } from '../../../../agent/core/state/state';
import { GIB, MINUTE, SimulatedNode } from '../simulated-node';

let node: SimulatedNode;
let job: string;
beforeEach(async () => {
  node = new SimulatedNode();
  job = node.queueJob(10 * GIB);
  await node.reserve('cache', 16 * GIB);
});
afterEach(() => expect(node.ecs.task(job).lastStatus).toBe('RUNNING'));

test.each(['throttle', 'lost-reply'] as const)('ten minutes of %s lose no change and cause no storm', async (fault) => {
  await node.reserve('old', 4 * GIB);
  node.fault = () => fault;
  expect((await node.reserve('cache', 24 * GIB)).outcome).toBe('waiting');
  await node.release('old');
  node.calls.length = 0;
  await node.run(10 * MINUTE);
  expect(node.calls.length).toBeLessThan(100);
  expect(node.reservation('cache').held.memoryMiB).toBeGreaterThanOrEqual(16 * GIB);
  expect(node.problems).toContain('step-failing');

  node.fault = () => undefined;
  await node.run(3 * MINUTE);
  expect(node.remaining.memory).toBe(66 * GIB);
  expect(node.instance.attributes).toMatchObject({ 'hpc.state': 'ready', 'hpc.reserved-memory': String(24 * GIB) });
});

test('all or nothing is undone when ECS stays unreachable', async () => {
  node.fault = () => 'throttle';
  const submission = node.submit({ verb: 'reserve', name: 'cache', memory: 32 * GIB, cpu: 0, now: true });
  await node.run(35_000);
  expect(submission.reply()).toMatchObject({ outcome: 'refused', message: expect.stringContaining('Throttling') });
  node.fault = () => undefined;
  await node.run(2 * MINUTE);
  expect(node.remaining.memory).toBe(74 * GIB);
});

test("the ECS agent's routine reconnections are ridden out", async () => {
  node.ecs.agentFailures = 2;
  expect((await node.reserve('more', GIB)).outcome).toBe('done');
});

test('a placeholder killed from outside is reported, and replaced when room allows', async () => {
  const rivals = [node.queueJob(74 * GIB), node.queueJob(2 * GIB)];
  node.ecs.containerExited(node.placeholders()[0].arn, 137);
  await node.run(5000);
  expect(node.problems).toEqual(['placeholder-lost']);
  expect(node.instance.attributes).toMatchObject({ 'hpc.state': 'degraded', 'hpc.reserved-memory': String(14 * GIB) });

  node.ecs.containerExited(rivals[1]);
  await node.run(5000);
  expect(node.reservation('cache')).toMatchObject({ state: 'held', detail: expect.stringContaining('from outside') });
  expect(node.instance.attributes['hpc.state']).toBe('ready');
});

test('placeholders that can never start are tried ever more rarely', async () => {
  node.calls.length = 0;
  for (let seconds = 0; seconds < 3600; seconds += 2) {
    for (const { arn } of node.placeholders()) node.ecs.containerExited(arn, 1);
    await node.run(2000, 2000);
  }
  expect(node.calls.filter(({ action }) => action === 'StartTask').length).toBeLessThan(25 * 8);
  expect(node.reservation('cache').detail).toContain('keep dying');
});

test('after a reboot nothing from before counts, and the reservation is taken again', async () => {
  const before = node.placeholders().map(({ arn }) => arn);
  node.bootId = 'second';
  node.restart();
  expect(node.reservation('cache')).toMatchObject({ state: 'waiting', held: { memoryMiB: 0 } });
  await node.agent.pass();
  expect(node.instance.attributes['hpc.reserved-memory']).toBe('0');
  await node.run(3000);
  expect(node.reservation('cache').state).toBe('held');
  expect(node.placeholders().filter(({ arn }) => before.includes(arn))).toEqual([]);
  expect(node.problems).toEqual([]);
});

test('with the state lost, running placeholders are kept under their names', async () => {
  const before = node.placeholders();
  node.disk = JSON.stringify(EMPTY_STATE);
  node.restart();
  await node.run(60 * MINUTE, 10_000);
  expect(node.placeholders()).toEqual(before);
  expect(node.reservation('cache')).toMatchObject({ state: 'held', wanted: { memoryMiB: 16 * GIB } });
  expect(node.problems).toEqual(['reservation-recovered']);
  await node.release('cache');
  expect(node.placeholders()).toEqual([]);
});

test('while the ECS agent is silent, status is the last observation, with its age', async () => {
  node.ecsAgentDown = true;
  await node.reserve('cache', 32 * GIB);
  await node.run(2 * MINUTE);
  expect(node.reservation('cache').held.memoryMiB).toBe(16 * GIB);
  expect(node.agent.status().observedAgeMs).toBeGreaterThanOrEqual(2 * MINUTE);
  expect(node.problems).toEqual(['ecs-agent-silent']);
  expect(node.terminations).toEqual([]);
});

test('a stop that ECS answered without making it is made again', async () => {
  node.fault = () => 'not-found';
  await node.release('cache');
  node.fault = () => undefined;
  await node.run(MINUTE);
  expect(node.placeholders()).toEqual([]);
});

test('a daemon whose service ECS does not describe yet is not taken for work', async () => {
  node.addDaemonService('monitoring', { memory: 100, cpu: 0 });
  const describing = jest.spyOn(node.ecs, 'describeServices').mockReturnValue({ services: [], failures: [] });
  await node.run(5000);
  describing.mockRestore();
  await node.run(MINUTE);
  expect(node.agent.status().tasks).toBe(1);
});
