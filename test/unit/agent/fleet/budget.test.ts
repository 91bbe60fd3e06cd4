import { NO_DEADLINE } from '../../../../agent/core/retirement/plan';
import { MINUTE } from '../simulated-node';
import { Fleet, type Member } from './fleet';

const MISMATCH = 'the driver and its library differ';
const suspect = (...nodes: Member[]) => nodes.map(({ part }) => Object.assign(part, { suspicion: MISMATCH }));
const draining = (fleet: Fleet) => fleet.nodes.filter(({ instance }) => instance.status === 'DRAINING');

async function started(options): Promise<Fleet> {
  const fleet = new Fleet(options);
  await fleet.run(MINUTE + 20_000);
  return fleet;
}

describe('the same software fault on every node', () => {
  test('takes one of six out, leaves its job running for good, and the rest say why they stay', async () => {
    const fleet = await started({ size: 6, staleReadsMs: MINUTE });
    for (const node of fleet.nodes) fleet.startJob(node);
    suspect(...fleet.nodes);
    await fleet.run(15 * MINUTE);
    await fleet.run(100 * 60 * MINUTE, 10 * 60 * MINUTE);
    expect([draining(fleet).length, fleet.killed, fleet.terminated]).toEqual([1, [], []]);
    expect(draining(fleet)[0].agent.status().retirement).toMatchObject({ reason: MISMATCH, openEnded: true });

    const waiting = fleet.nodes.find(({ instance }) => instance.status === 'ACTIVE');
    expect(waiting.instance.attributes).toMatchObject({ 'hpc.state': 'degraded', 'hpc.leaving': 'waiting' });
    expect(waiting.agent.status().problems).toEqual([
      { code: 'waiting-to-leave', message: expect.stringMatching(/1 of the group's 6 nodes are out.* allows 1/) },
    ]);
  });

  test('has them all replaced in the end, each place free only once the replacement has joined', async () => {
    const fleet = await started({ size: 10, staleReadsMs: MINUTE });
    fleet.bootMs = 5 * MINUTE;
    let most = 0;
    fleet.afterPass = () => {
      most = Math.max(most, fleet.out);
    };
    suspect(...fleet.nodes);
    await fleet.runUntil(() => fleet.terminated.length === 10, 120 * MINUTE);
    expect([most, fleet.desired]).toEqual([2, 10]);
  });

  test('stops at the budget while replacements do not join', async () => {
    const fleet = await started({ size: 4, spec: { leaving: { maxUnavailablePercent: 50 } } });
    fleet.bootMs = Number.POSITIVE_INFINITY;
    suspect(...fleet.nodes);
    await fleet.run(30 * MINUTE);
    expect(fleet.terminated).toHaveLength(2);
  });

  test('is bounded in a group that has more nodes than it wants', async () => {
    const fleet = await started({ size: 5 });
    for (const node of fleet.nodes) fleet.startJob(node);
    fleet.resize({ desiredCapacity: 1 });
    suspect(...fleet.nodes);
    await fleet.run(15 * MINUTE);
    expect(draining(fleet)).toHaveLength(1);
  });
});

test('a lone node with a fault is draining within two minutes, and replaced', async () => {
  const fleet = await started({});
  suspect(...fleet.nodes);
  await fleet.runUntil(() => draining(fleet).length === 1, 2 * MINUTE);
  await fleet.run(2 * MINUTE);
  expect([...fleet.members.keys()]).toEqual(['i-2']);
});

test("an operator's drain uses the budget, and the drained node is theirs", async () => {
  const fleet = await started({ size: 3 });
  const [drained, other] = fleet.nodes;
  fleet.setStatus(drained, 'DRAINING');
  suspect(drained, other);
  await fleet.run(10 * MINUTE);
  expect([draining(fleet).length, fleet.terminated]).toEqual([1, []]);
  expect(drained.agent.status().leaving.message).toContain('someone else has drained it');
  drained.part.suspicion = undefined;
  fleet.setStatus(drained, 'ACTIVE');
  await fleet.run(7 * MINUTE);
  expect(fleet.terminated).toEqual([other.id]);
});

test('a node whose fault clears gives its claim back', async () => {
  const fleet = await started({ size: 2 });
  const [node] = fleet.nodes;
  suspect(node);
  await fleet.runUntil(() => node.instance.attributes['hpc.leaving'] === 'claimed');
  node.part.suspicion = undefined;
  await fleet.run(5 * MINUTE);
  expect(node.instance).toMatchObject({ status: 'ACTIVE', attributes: { 'hpc.leaving': 'no', 'hpc.state': 'ready' } });
});

test('a claim that ECS has not confirmed gives no place', async () => {
  const fleet = await started({});
  const [node] = fleet.nodes;
  node.fault = (action) => (action === 'PutAttributes' ? 'throttle' : undefined);
  suspect(node);
  await fleet.run(10 * MINUTE);
  expect(node.instance.status).toBe('ACTIVE');
});

test('a node with no attribute to spare stays, and says so', async () => {
  const fleet = await started({});
  const [node] = fleet.nodes;
  node.spareAttributes = 0;
  node.restart();
  suspect(node);
  await fleet.run(10 * MINUTE);
  expect(node.instance.status).toBe('ACTIVE');
  expect(node.agent.status().leaving.message).toContain('the budget needs hpc.leaving');
});

test('a certain fault waits for no place, and gives an open-ended retirement its deadline', async () => {
  const fleet = await started({ size: 3 });
  for (const node of fleet.nodes) fleet.startJob(node);
  suspect(...fleet.nodes);
  await fleet.run(10 * MINUTE);
  expect(draining(fleet)[0].agent.context.store.state.retirement.deadline).toBe(NO_DEADLINE);
  for (const { agent } of fleet.nodes) {
    agent.membership.reportFault({ reason: 'Xid 79', deadline: fleet.time + MINUTE, onceJoined: 'retire' });
  }
  await fleet.run(10_000);
  expect(draining(fleet)).toHaveLength(3);
  await fleet.run(2 * MINUTE);
  expect(fleet.terminated).toHaveLength(3);
});
