import { GIB, MINUTE } from '../simulated-node';
import { Fleet } from './fleet';

const TIMEOUT = 5 * MINUTE;
const IDLE = { leaving: { maxUnavailablePercent: 20, idleTimeoutMs: TIMEOUT } };
const STANDING = { reservations: [{ name: 'monitoring', memory: 2 * GIB, cpu: 512 }] };
const MANAGED_DRAINING = { managedDraining: 'ENABLED' };
const actionsOf = ({ calls }) => calls.map(({ action }) => action);

/** One idle node that has just set itself DRAINING. */
async function leaving(options = {}) {
  const fleet = new Fleet({ spec: { ...IDLE, ...STANDING }, ...options });
  const [node] = fleet.nodes;
  await fleet.runUntil(() => node.instance.status === 'DRAINING');
  return { fleet, node };
}

async function persist(fleet: Fleet, node): Promise<void> {
  node.submit({ verb: 'reserve', name: 'cache', memory: GIB, cpu: 0 });
  const { store } = node.agent.context;
  store.commit({ ...store.state, intents: store.state.intents.map((claim) => ({ ...claim, origin: 'persisted' })) });
  await fleet.run(30_000);
}

describe('idle nodes', () => {
  test('leave after the timeout, down to the minimum, with no replacement and outside the budget', async () => {
    const fleet = new Fleet({ size: 8, min: 3, spec: { ...IDLE, ...STANDING }, staleReadsMs: MINUTE });
    const [busy] = fleet.nodes;
    await fleet.run(10_000);
    fleet.startJob(busy);
    await fleet.run(TIMEOUT - 20_000);
    expect(fleet.out).toBe(0);
    await fleet.run(3 * MINUTE);
    expect([fleet.members.size, fleet.desired, fleet.out, fleet.launched.length]).toEqual([3, 3, 0, 8]);
    expect([fleet.members.has(busy.id), fleet.killed]).toEqual([true, []]);
  });

  test('that the minimum keeps look at their group once a timeout, and make no other call', async () => {
    const fleet = new Fleet({ min: 1, spec: { ...IDLE, ...STANDING } });
    const [node] = fleet.nodes;
    await fleet.run(TIMEOUT + MINUTE);
    node.calls.length = 0;
    await fleet.run(4 * TIMEOUT);
    expect(actionsOf(node)).toEqual(Array(4).fill('DescribeAutoScalingGroups'));
    expect(node.agent.status()).toMatchObject({
      state: 'ready',
      leaving: { message: expect.stringContaining('minimum of 1') },
    });
  });

  test('leave on time when the timeout is longer than the time between looks', async () => {
    const fleet = new Fleet({ spec: { leaving: { ...IDLE.leaving, idleTimeoutMs: 20 * MINUTE } } });
    await fleet.run(20 * MINUTE);
    expect(fleet.out).toBe(0);
    await fleet.runUntil(() => fleet.terminated.length, 4 * MINUTE);
  });

  test("leave though another service's daemon runs on them", async () => {
    const fleet = new Fleet({ spec: IDLE });
    fleet.nodes[0].addDaemonService('metrics', { memory: 64, cpu: 0 });
    await fleet.run(TIMEOUT + 4 * MINUTE);
    expect(fleet.terminated).toEqual(['i-1']);
  });

  test('stop the placeholders of a persisted reservation, which would hold up managed draining', async () => {
    const fleet = new Fleet({ spec: IDLE, provider: MANAGED_DRAINING });
    await persist(fleet, fleet.nodes[0]);
    expect(fleet.nodes[0].placeholders()).not.toEqual([]);
    await fleet.run(TIMEOUT + 4 * MINUTE);
    expect([fleet.terminated, fleet.desired]).toEqual([['i-1'], 0]);
  });

  test.each([
    ['a reservation made on the node', (node) => node.submit({ verb: 'reserve', name: 'own', memory: GIB, cpu: 0 })],
    ['a module', ({ part }) => Object.assign(part, { keepsNode: 'it holds a refreshed pool' })],
    ['a load', ({ part }) => Object.assign(part, { lacks: [{ code: 'pool-loading', kind: 'working', message: '' }] })],
    ['a warm pool', (node) => Object.assign(node, { ecsAgentDown: true, warmed: true })],
    ['a full disk, on which the drain could not be recorded', (node) => Object.assign(node, { diskFull: true })],
    ["an operator's drain", (node, fleet) => fleet.setStatus(node, 'DRAINING')],
  ])('are kept by %s', async (_, keep) => {
    const fleet = new Fleet({ spec: IDLE });
    const [node] = fleet.nodes;
    keep(node, fleet);
    await fleet.run(4 * TIMEOUT, 30_000);
    expect(fleet.terminated).toEqual([]);
    expect(actionsOf(node)).not.toContain('UpdateContainerInstancesState');
  });
});

describe('an idle node that an operator has taken out of its group', () => {
  test.each([
    ['put on standby', (fleet, id) => Object.assign(fleet.scaling.member(id), { state: 'Standby' })],
    ['detached', (fleet, id) => fleet.scaling.members.delete(id)],
  ])('stays in service when it is %s', async (_, takeOut) => {
    const fleet = new Fleet({ size: 2, min: 2, spec: IDLE });
    const [node] = fleet.nodes;
    await fleet.run(TIMEOUT + MINUTE);
    takeOut(fleet, node.id);
    fleet.resize({ minSize: 0 });
    for (const other of fleet.nodes) if (other !== node) fleet.startJob(other);
    await fleet.run(4 * TIMEOUT, 30_000);
    expect([fleet.members.has(node.id), node.instance.status]).toEqual([true, 'ACTIVE']);
    expect(actionsOf(node)).not.toContain('UpdateContainerInstancesState');
  });

  test('undoes its drain if it is detached meanwhile', async () => {
    const { fleet, node } = await leaving();
    fleet.scaling.members.delete(node.id);
    await fleet.run(15 * MINUTE, 30_000);
    expect(node.instance.status).toBe('ACTIVE');
  });
});

describe('a node that is leaving', () => {
  test.each([0, 4 * MINUTE])('goes back into service for a task that takes %d ms to reach it', async (deliveryMs) => {
    const fleet = new Fleet({ spec: IDLE, staleReadsMs: 2 * MINUTE });
    const [node] = fleet.nodes;
    fleet.deliveryMs = deliveryMs;
    let job: string;
    node.fault = (action) => {
      if (action === 'UpdateContainerInstancesState') job ??= fleet.startJob(node);
      return undefined;
    };
    await fleet.run(TIMEOUT + 7 * MINUTE);
    expect([fleet.ecs.task(job).lastStatus, node.instance.status, fleet.terminated]).toEqual(['RUNNING', 'ACTIVE', []]);
  });

  test('still holds everything if the minimum is raised at the last moment', async () => {
    const fleet = new Fleet({ spec: { ...IDLE, ...STANDING }, staleReadsMs: MINUTE });
    const [node] = fleet.nodes;
    await fleet.run(20_000);
    await persist(fleet, node);
    const { reserved } = node.agent.status();
    node.fault = (action) => void (action.startsWith('Terminate') && fleet.resize({ minSize: 1 }));
    await fleet.run(3 * TIMEOUT);
    expect(actionsOf(node).filter((action) => action.startsWith('Terminate'))).toHaveLength(1);
    expect([node.instance.status, node.agent.status()]).toMatchObject(['ACTIVE', { state: 'ready', reserved }]);
    expect(node.placeholders().length).toBe(node.placeholders('cache').length);
  });

  test('stays for a reservation that comes meanwhile', async () => {
    const { fleet, node } = await leaving();
    node.submit({ verb: 'reserve', name: 'own', memory: GIB, cpu: 0 });
    await fleet.run(TIMEOUT);
    expect([node.instance.status, node.reservation('own').state]).toEqual(['ACTIVE', 'held']);
  });

  test.each(['restart', 'reboot'])(
    'keeps its reservations, though after a %s a read shows the drain',
    async (mishap) => {
      const { fleet, node } = await leaving({ staleReadsMs: MINUTE });
      await fleet.run(50_000);
      node.submit({ verb: 'reserve', name: 'own', memory: GIB, cpu: 0 });
      await fleet.runUntil(() => node.instance.status === 'ACTIVE');
      await fleet.run(20_000);
      node[mishap]();
      await fleet.run(3 * MINUTE);
      expect(node.reservation('own')?.state).toBe('held');
    },
  );

  test.each(['restart', 'reboot'])('undoes its drain after a %s', async (mishap) => {
    const { fleet, node } = await leaving();
    node[mishap]();
    await fleet.run(2 * MINUTE);
    expect([node.instance.status, node.instance.attributes['hpc.leaving']]).toEqual(['ACTIVE', 'no']);
  });

  test('does not undo the drain of a Spot interruption', async () => {
    const { fleet, node } = await leaving();
    node.leaving = true;
    node.restart();
    await fleet.run(2 * MINUTE);
    expect(node.instance.status).toBe('DRAINING');
  });

  test('asks once, though the reply is lost', async () => {
    const fleet = new Fleet({ size: 2, spec: IDLE, provider: MANAGED_DRAINING });
    const [node, busy] = fleet.nodes;
    fleet.startJob(busy);
    await persist(fleet, node);
    node.fault = (action) => (action.startsWith('Terminate') ? 'lost-reply' : undefined);
    await fleet.run(TIMEOUT + 5 * MINUTE);
    expect(actionsOf(node).filter((action) => action.startsWith('Terminate'))).toHaveLength(1);
    expect([fleet.terminated, fleet.desired]).toEqual([[node.id], 1]);
  });

  test('goes back into service if it cannot make sure for ten minutes', async () => {
    const { fleet, node } = await leaving();
    node.fault = (action) => (action === 'DescribeContainerInstances' ? 'throttle' : undefined);
    await fleet.run(12 * MINUTE);
    expect(node.instance.status).toBe('ACTIVE');
  });
});

describe('a group that is being deleted', () => {
  test.each([
    ['a long idleTimeout', { idleTimeoutMs: 24 * 60 * MINUTE }],
    ['no idleTimeout', { leavesEmptiedGroup: true }],
  ])('with %s is left by every node, as its jobs end', async (_, policy) => {
    const spec = { leaving: { maxUnavailablePercent: 20, ...policy }, onStartupFailure: 'keep' };
    const fleet = new Fleet({ size: 4, min: 4, spec, provider: MANAGED_DRAINING });
    const [busy, reserved, drained, failed] = fleet.nodes;
    const job = fleet.startJob(busy);
    reserved.submit({ verb: 'reserve', name: 'own', memory: GIB, cpu: 0 });
    fleet.setStatus(drained, 'DRAINING');
    failed.ecsAgentDown = true;
    await fleet.run(40 * MINUTE, MINUTE);
    expect(fleet.terminated).toEqual([]);

    fleet.beginDeletion();
    await fleet.run(19 * MINUTE, 20_000);
    expect([[...fleet.members.keys()], busy.instance.status]).toEqual([[busy.id], 'ACTIVE']);
    fleet.ecs.containerExited(job);
    await fleet.runUntil(() => fleet.isDeleted, 19 * MINUTE);
    expect([fleet.killed, fleet.launched.length]).toEqual([[], 4]);
  });
});
