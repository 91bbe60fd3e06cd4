import { gpuMetrics } from '../../../../agent/features/gpu/metrics';
import { GIB, MINUTE, SimulatedNode } from '../simulated-node';

const STANDING = { reservations: [{ name: 'monitoring', memory: 2 * GIB, cpu: 512 }] };
const drain = (node) =>
  node.ecs.updateContainerInstancesState({ cluster: 'hpc', containerInstances: [node.arn], status: 'DRAINING' });

describe('calls while nothing changes', () => {
  test('none without a live reservation, however many tasks come and go', async () => {
    const node = new SimulatedNode({ spec: STANDING });
    await node.reserve('cache', GIB);
    await node.release('cache');
    await node.run(5000);
    node.calls.length = 0;
    for (let count = 0; count < 12; count++) {
      const job = node.queueJob(GIB);
      await node.run(5 * MINUTE, 5000);
      node.ecs.containerExited(job);
    }
    expect(node.calls).toEqual([]);
  });

  test('with one: none while busy, then a look for DRAINING at once and every half hour', async () => {
    const node = new SimulatedNode();
    const job = node.queueJob(GIB);
    await node.reserve('cache', GIB);
    node.calls.length = 0;
    await node.run(60 * MINUTE, 10_000);
    expect(node.calls).toEqual([]);
    node.ecs.containerExited(job);
    await node.run(61 * MINUTE, 10_000);
    expect(node.calls.map(({ action }) => action)).toEqual(Array(3).fill('DescribeContainerInstances'));
  });
});

describe('a drain from outside', () => {
  test('ends with placeholders let go, once the last user task has ended', async () => {
    const node = new SimulatedNode();
    const job = node.queueJob(GIB);
    await node.reserve('cache', 8 * GIB);
    drain(node);
    await node.run(MINUTE);
    expect(node.placeholders()).toHaveLength(4);
    node.ecs.containerExited(job);
    await node.run(3000);
    expect(node.placeholders()).toEqual([]);
    expect(node.terminations).toEqual([]);
  });

  test('of an idle node is noticed early when the metadata service announces it', async () => {
    const node = new SimulatedNode();
    await node.reserve('cache', GIB);
    drain(node);
    node.leaving = true;
    await node.run(15_000);
    expect(node.placeholders()).toEqual([]);
  });

  test('takes the standing placeholder away, but does not cost an operator the node', async () => {
    const node = new SimulatedNode({ spec: STANDING });
    await node.run(2000);
    drain(node);
    await node.run(120 * MINUTE, 10_000);
    expect(node.problems).toEqual(['standing-placeholder-missing']);
    node.reboot();
    await node.run(60 * MINUTE, 10_000);
    expect(node.terminations).toEqual([]);
  });

  test('does not cost it after a reboot either, when the operator then stops the ECS agent', async () => {
    const node = new SimulatedNode({ spec: STANDING });
    await node.run(2000);
    drain(node);
    node.reboot();
    await node.run(MINUTE, 10_000);
    node.ecsAgentDown = true;
    await node.run(60 * MINUTE, 10_000);
    expect(node.terminations).toEqual([]);
  });
});

test('a job placed just before a drain is not missed by a slow pass that began earlier', async () => {
  const node = new SimulatedNode();
  await node.run(2000);
  let job: string;
  const reconcile = async () => {
    if (job) return false;
    job = node.queueJob(GIB);
    node.agent.retirer.begin('a GPU failed', node.time + 60 * MINUTE);
    await node.agent.retirer.drain();
    node.time += 10_000;
    return false;
  };
  node.agent.add({ reconcile });
  await node.run(MINUTE);
  expect([node.ecs.task(job).lastStatus, node.instance.status, node.terminations]).toEqual(['RUNNING', 'DRAINING', []]);
});

describe('retiring', () => {
  let node: SimulatedNode;
  let job: string;
  beforeEach(async () => {
    node = new SimulatedNode({ spec: STANDING });
    job = node.queueJob(GIB);
    await node.reserve('cache', 2 * GIB);
  });

  test('drains, waits for tasks, lets go and terminates, over a restart', async () => {
    expect(await node.ask({ verb: 'retire' })).toMatchObject({ outcome: 'done', retirement: { phase: 'draining' } });
    expect(node.instance).toMatchObject({ status: 'DRAINING', attributes: { 'hpc.state': 'retiring' } });
    expect((await node.reserve('more', GIB)).message).toContain('retiring');
    node.restart();
    await node.run(60 * MINUTE, 10_000);
    expect([node.placeholders().length, node.terminations.length]).toEqual([2, 0]);

    node.ecs.containerExited(job);
    await node.run(MINUTE);
    expect(node.placeholders()).toEqual([]);
    expect(node.terminations).toEqual([{ replace: false }]);
  });

  test('stops tasks at the deadline, which a second request can only bring closer', async () => {
    await node.ask({ verb: 'retire', deadlineMs: 10 * MINUTE });
    await node.ask({ verb: 'retire', replace: true });
    await node.run(9 * MINUTE);
    expect(node.ecs.task(job).lastStatus).toBe('RUNNING');
    await node.run(2 * MINUTE);
    expect(node.ecs.task(job).lastStatus).toBe('STOPPED');
    expect(node.terminations).toEqual([{ replace: true }]);
  });

  test('goes by Docker when the ECS agent is dead', async () => {
    node.ecsAgentDown = true;
    expect((await node.ask({ verb: 'retire' })).retirement.phase).toBe('draining');
    await node.run(10 * MINUTE, 10_000);
    expect(node.terminations).toEqual([]);
    node.ecs.containerExited(job);
    await node.run(2000);
    expect(node.terminations).toHaveLength(1);
  });

  test('keeps its replacement when it is hurried', async () => {
    await node.ask({ verb: 'retire', replace: true });
    const reply = await node.ask({ verb: 'retire', deadlineMs: 0 });
    expect(reply).toMatchObject({
      message: expect.stringContaining('still to be replaced'),
      retirement: { replace: true },
    });
    await node.run(MINUTE);
    expect(node.terminations).toEqual([{ replace: true }]);
  });

  test('stays, and says so, for as long as it has work and cannot be drained', async () => {
    node.fault = () => 'throttle';
    await node.ask({ verb: 'retire', deadlineMs: 0 });
    await node.run(60 * MINUTE, 10_000);
    expect([node.ecs.task(job).lastStatus, node.terminations]).toEqual(['RUNNING', []]);
    expect(JSON.stringify(node.agent.status().problems)).toContain('cannot drain the node');
    node.fault = () => undefined;
    await node.run(3 * MINUTE, 5000);
    expect([node.ecs.task(job).lastStatus, node.placeholders(), node.terminations.length]).toEqual(['STOPPED', [], 1]);
  });

  test('goes undrained once it is idle and overdue', async () => {
    node.fault = () => 'throttle';
    node.ecs.containerExited(job);
    await node.ask({ verb: 'retire', deadlineMs: 0 });
    await node.run(6 * MINUTE, 10_000);
    expect(node.terminations).toHaveLength(1);
  });

  test('is drained by a new daemon that has never heard from the ECS agent', async () => {
    node.ecsAgentDown = true;
    node.restart();
    await node.ask({ verb: 'retire' });
    expect(node.instance.status).toBe('DRAINING');
  });

  test('is not held up by a full disk', async () => {
    node.diskFull = true;
    node.ecs.containerExited(job);
    node.agent.retirer.begin('a GPU failed', node.time + 60 * MINUTE);
    await node.run(MINUTE);
    expect([node.placeholders().length, node.terminations.length]).toEqual([0, 1]);
  });
});

describe('a node that does not join within the startup timeout', () => {
  const failures = [
    ['never registers', (node) => Object.assign(node, { ecsAgentDown: true }), 'did not register'],
    ['never gets its standing placeholder', (node) => node.ecs.deleteService('hpc', 'standing'), 'did not start'],
  ] as const;

  test.each(failures)('is replaced if it %s', async (_, sabotage, cause) => {
    const node = new SimulatedNode({ spec: STANDING });
    sabotage(node);
    await node.run(14 * MINUTE, 5000);
    expect(node.terminations).toEqual([]);
    await node.run(2 * MINUTE, 5000);
    expect(node.terminations).toEqual([{ replace: true }]);
    expect(JSON.stringify(node.logged)).toContain(cause);
  });

  test('has its time counted from when its ECS agent can see it leave a warm pool', async () => {
    const node = Object.assign(new SimulatedNode(), { ecsAgentDown: true, warmed: true });
    await node.run(60 * MINUTE, 10_000);
    node.warmed = false;
    await node.run(15.5 * MINUTE, 10_000);
    expect(node.terminations).toEqual([]);
    await node.run(2 * MINUTE, 10_000);
    expect(node.terminations).toHaveLength(1);
  });

  test('is replaced though Docker is dead, or its agent keeps restarting', async () => {
    const [noDocker, restarting] = [{ dockerDown: true }, {}].map((more) =>
      Object.assign(new SimulatedNode(), { ecsAgentDown: true, ...more }),
    );
    await noDocker.run(16 * MINUTE, 10_000);
    for (let count = 0; count < 4; count++) {
      restarting.restart();
      await restarting.run(4 * MINUTE, 10_000);
    }
    expect([noDocker.terminations.length, restarting.terminations.length]).toEqual([1, 1]);
  });

  test.each([
    ['its state is lost', (node) => node.loseState(), {}],
    ['its state and its record in memory are lost', (node) => node.loseState({ runToo: true }), {}],
    ['its disk was full when it joined', (node) => node.restart(), { diskFull: true }],
    ['its ECS agent has never answered us', () => {}, { ecsAgentDown: true }],
  ])('is not confused with one that has a job and a silent ECS agent, when %s', async (_, mishap, from) => {
    const node = Object.assign(new SimulatedNode(), from);
    const job = node.queueJob(GIB);
    await node.run(2000);
    node.ecsAgentDown = true;
    mishap(node);
    await node.run(60 * MINUTE, 10_000);
    expect([node.ecs.task(job).lastStatus, node.instance.status, node.terminations]).toEqual(['RUNNING', 'ACTIVE', []]);
    expect(node.problems).toContain('ecs-agent-silent');
  });

  test('is not confused with one that has shown a job, when Docker then fails or the job ends', async () => {
    const node = Object.assign(new SimulatedNode(), { ecsAgentDown: true });
    const job = node.queueJob(GIB);
    await node.run(20 * MINUTE, 10_000);
    node.dockerDown = true;
    await node.run(MINUTE, 10_000);
    node.dockerDown = false;
    node.ecs.containerExited(job);
    await node.run(MINUTE, 10_000);
    expect([node.terminations, node.problems]).toEqual([[], ['ecs-agent-silent']]);
  });

  test('is replaced if its ECS agent dies before the standing placeholder comes', async () => {
    const node = new SimulatedNode({ spec: STANDING });
    node.ecs.deleteService('hpc', 'standing');
    await node.run(MINUTE, 10_000);
    node.ecsAgentDown = true;
    await node.run(16 * MINUTE, 10_000);
    expect(node.terminations).toEqual([{ replace: true }]);
  });

  test('stays, and says why, while ECS cannot tell whether it is draining', async () => {
    const node = new SimulatedNode({ spec: STANDING });
    node.ecs.deleteService('hpc', 'standing');
    node.fault = (action) => (action === 'DescribeContainerInstances' ? 'throttle' : undefined);
    await node.run(20 * MINUTE, 10_000);
    expect([node.terminations, node.problems]).toEqual([[], ['step-failing']]);
  });

  test.each(failures)('is kept on request if it %s', async (_, sabotage, cause) => {
    const node = new SimulatedNode({ spec: { ...STANDING, onStartupFailure: 'keep' } });
    sabotage(node);
    await node.run(60 * MINUTE, 10_000);
    expect(node.terminations).toEqual([]);
    expect(node.agent.status().problems).toEqual([{ code: 'startup-failed', message: expect.stringContaining(cause) }]);
  });
});

test('standing memory beyond the setting counts only while the daemon runs', async () => {
  const node = new SimulatedNode({ spec: { reservations: [{ name: 'big', memory: 80 * GIB, cpu: 0 }] } });
  await node.agent.pass();
  expect(node.reservation('big')).toMatchObject({ state: 'waiting', held: { memoryMiB: 65_535 } });
  await node.run(2000);
  expect(node.reservation('big')).toMatchObject({ state: 'held', held: { memoryMiB: 80 * GIB } });
  expect(node.remaining.memory).toBe(20 * GIB);
});

describe.each(['retire', 'report'] as const)('a fault before the node has joined, with onFault %s', (onceJoined) => {
  async function faulty(onStartupFailure) {
    const node = Object.assign(new SimulatedNode({ spec: { onStartupFailure } }), { ecsAgentDown: true });
    const report = () => node.agent.membership.reportFault({ reason: 'Xid 119', deadline: node.time, onceJoined });
    const gpu = { state: 'failed' } as never;
    node.agent.add({ status: { gpu }, metrics: gpuMetrics(), reconcile: async () => report() ?? false });
    await node.run(3000);
    const lines = node.logged.filter(({ message, metrics }) => metrics?.gpuFaults || message.startsWith('Start-up'));
    expect(lines).toMatchObject([{ message: 'Start-up failed: Xid 119' }, { metrics: { gpuFaults: 1 } }]);
    return node;
  }

  test('is counted, and the node is replaced', async () => {
    expect((await faulty('replace')).terminations).toEqual([{ replace: true }]);
  });

  test('is counted, and a kept node that registers all the same takes no tasks', async () => {
    const node = await faulty('keep');
    node.ecsAgentDown = false;
    await node.run(60 * MINUTE, 10_000);
    expect([node.instance.status, node.terminations, node.problems]).toEqual(['DRAINING', [], ['startup-failed']]);
  });
});
