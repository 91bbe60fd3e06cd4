import { GIB, MINUTE } from '../simulated-node';
import { DeployedNode } from './deployed-node';

const standing = (name: string, gib: number, cpu = 0) => ({ name, memory: gib * GIB, cpu });
const writes = (node) => node.calls.map(({ action }) => action).filter((action) => /^St(art|op)Task$/.test(action));
const heldGib = (node, name: string) => node.reservation(name).held.memoryMiB / GIB;
const setStatus = (node, status: string) =>
  node.ecs.updateContainerInstancesState({ cluster: 'hpc', containerInstances: [node.arn], status });

async function launch(reservations, { memory = 100, ...spec } = {}) {
  const node = new DeployedNode({ memory: memory * GIB, spec: { reservations, ...spec } });
  await node.run(3000);
  return node;
}

function expectUndisturbed(node, job: string) {
  expect([node.ecs.task(job).lastStatus, node.instance.status, node.terminations]).toEqual(['RUNNING', 'ACTIVE', []]);
}

describe('a later spec', () => {
  let node: DeployedNode;
  beforeEach(async () => {
    node = await launch([standing('os', 10)], { enforceReservations: true });
    node.taskMemory = { capMiB: Number.POSITIVE_INFINITY, useMiB: GIB };
  });

  test('grows a reservation with placeholders, and gives them back when it is rolled back', async () => {
    node.apply({ reservations: [standing('os', 18, 1024)] });
    await node.agent.pass();
    expect(node.lacks).toEqual(['working reservation-starting']);
    expect(node.reservation('os')).toMatchObject({ state: 'starting', held: { memoryMiB: 10 * GIB } });
    await node.run(3000);
    const left = { memoryMiB: 82 * GIB - 6, cpuUnits: 15 * 1024 };
    expect(node.remaining).toMatchObject({ memory: left.memoryMiB, cpu: left.cpuUnits });
    expect(node.agent.status()).toMatchObject({
      state: 'ready',
      reservable: left,
      reserved: { memoryMiB: 18 * GIB, cpuUnits: 1024 },
      keptBusy: true,
      reservations: [{ name: 'os', kind: 'standing', state: 'held' }],
      convergence: { state: 'current' },
      taskMemoryCap: { targetMiB: 82 * GIB },
    });
    expect(node.instance.attributes['hpc.reserved-memory']).toBe(String(18 * GIB));

    await node.deploy(node.launched.reservations);
    expect(node.placeholders()).toEqual([]);
    expect(node.agent.status()).toMatchObject({ keptBusy: false, taskMemoryCap: { targetMiB: 90 * GIB } });
  });

  test('moves room between names for nothing, even room that placeholders hold', async () => {
    await node.deploy([standing('os', 18)]);
    node.calls.length = 0;
    await node.deploy([standing('cache', 15), standing('system', 3)]);
    expect([writes(node), node.lacks, heldGib(node, 'cache'), heldGib(node, 'system')]).toEqual([[], [], 15, 3]);
  });

  test('waits for tasks without taking from a name that had its room, or capping them below their size', async () => {
    const job = node.queueJob(88 * GIB);
    await node.deploy([standing('new', 8), standing('os', 10)]);
    expect([node.lacks, node.problems]).toEqual([['blocked reservation-blocked'], []]);
    expect([heldGib(node, 'new'), heldGib(node, 'os')]).toEqual([2, 10]);
    expect(node.agent.status().taskMemoryCap.targetMiB).toBe(88 * GIB);
    node.ecs.containerExited(job);
    await node.run(3000);
    expect([node.lacks, heldGib(node, 'new')]).toEqual([[], 8]);
  });

  test('takes no room for what can never fit, and goes on with what can', async () => {
    await node.deploy([standing('os', 120), standing('small', 4)]);
    expect(node.lacks).toEqual(['fixed reservation-too-large']);
    expect([heldGib(node, 'os'), heldGib(node, 'small'), node.remaining.memory / GIB]).toEqual([10, 4, 86]);
  });

  test('takes none beside a live reservation with no end either, until that is released', async () => {
    await node.reserve('cache', 70 * GIB);
    await node.deploy([standing('os', 40)]);
    expect([node.lacks, node.remaining.memory / GIB]).toEqual([['blocked reservation-blocked'], 20]);
    await node.release('cache');
    await node.run(3000);
    expect([node.lacks, heldGib(node, 'os')]).toEqual([[], 40]);
  });

  test('cannot give back memory that the node never registered', async () => {
    await node.deploy([standing('os', 4)]);
    expect(node.agent.status()).toMatchObject({
      reserved: { memoryMiB: 4 * GIB },
      reservable: { memoryMiB: 90 * GIB },
      fixedRoom: { unusedMiB: 6 * GIB },
    });
    expect(node.agent.convergence.lacks).toEqual([
      { code: 'memory-unregistered', kind: 'fixed', message: expect.stringMatching(/^6 GiB .* cannot be given back/) },
    ]);
  });

  test("takes a live reservation's name with its room, which a queued task never gets", async () => {
    await node.reserve('cache', 40 * GIB, { forMs: MINUTE });
    node.queueJob(50 * GIB);
    const queued = node.queueJob(10 * GIB);
    node.calls.length = 0;
    await node.deploy([standing('os', 10), standing('cache', 40)]);
    await node.run(2 * MINUTE, 10_000);
    expect([writes(node), node.ecs.task(queued).lastStatus]).toEqual([[], 'PROVISIONING']);
    // The placeholders' group still has the live name.
    node.loseState();
    await node.run(5000);
    expect([writes(node), node.lacks, node.problems]).toEqual([[], [], []]);
    expect(node.agent.status().reservations).toMatchObject([{ name: 'os' }, { kind: 'standing', state: 'held' }]);
  });

  test.each(['restart', 'reboot', 'loseState'])('is still held after a %s', async (mishap) => {
    await node.deploy([standing('os', 18)]);
    node.calls.length = 0;
    node[mishap]();
    await node.run(5000);
    expect([node.standingRoom.memory / GIB, node.lacks, node.problems]).toEqual([18, [], []]);
    expect(writes(node)).toHaveLength(mishap === 'reboot' ? 4 : 0);
  });

  test('does not hold up a drain, and is held again when the drain is undone', async () => {
    await node.deploy([standing('os', 18)]);
    setStatus(node, 'DRAINING');
    await node.run(90 * MINUTE, MINUTE);
    expect([node.placeholders(), node.lacks]).toEqual([[], ['blocked reservation-blocked']]);
    setStatus(node, 'ACTIVE');
    node.queueJob(GIB);
    await node.run(5000);
    expect([heldGib(node, 'os'), node.lacks]).toEqual([18, []]);
  });
});

describe('memory that the boot held for a persisted reservation', () => {
  let node: DeployedNode;
  const persist = async (claim) => {
    const state = JSON.parse(node.disk);
    const others = state.intents.filter(({ name }) => name !== 'cache');
    const intents = [...others, { name: 'cache', cpu: 0, issuedAt: 1, origin: 'persisted', ...claim }];
    node.disk = JSON.stringify({ ...state, intents });
    node.restart();
    await node.run(3000);
  };
  beforeEach(async () => {
    node = new DeployedNode({ spec: { reservations: [standing('os', 10)] } });
    node.heldAtBoot = { cache: 20 * GIB };
    await persist({ memory: 20 * GIB });
  });

  test('needs no placeholder, until it grows', async () => {
    expect([writes(node), node.reservation('cache').state, node.agent.status().keptBusy]).toEqual([[], 'held', false]);
    await persist({ memory: 24 * GIB });
    expect([heldGib(node, 'cache'), node.remaining.memory / GIB]).toEqual([24, 86]);
    node.loseState();
    await node.run(3000);
    expect([heldGib(node, 'cache'), node.remaining.memory / GIB]).toEqual([24, 86]);
  });

  test('is not taken from it when the stack grows on a full node', async () => {
    node.queueJob(90 * GIB);
    await node.deploy([standing('os', 18)]);
    expect([heldGib(node, 'cache'), heldGib(node, 'os')]).toEqual([20, 10]);
  });

  test('cannot be given back, but serves the stack', async () => {
    await persist({ memory: 0, ended: 'released' });
    expect(node.agent.convergence.lacks).toMatchObject([
      { code: 'memory-unregistered', kind: 'fixed', persisted: true },
    ]);
    await node.deploy([standing('os', 30)]);
    expect([writes(node), node.lacks, heldGib(node, 'os')]).toEqual([[], [], 30]);
  });

  test('is topped up with what the stack no longer needs', async () => {
    await persist({ memory: 24 * GIB });
    await node.deploy([standing('os', 6)]);
    expect([node.placeholders(), node.lacks, heldGib(node, 'cache')]).toEqual([[], [], 24]);
  });
});

describe("a deploy that resizes the DAEMON service's placeholder", () => {
  const [before, after] = [[standing('weights', 142)], [standing('weights', 150)]];

  test('finds the room held beforehand, and a rollback does not hold it twice', async () => {
    const node = await launch(before, { memory: 384 });
    const job = node.queueJob(40 * GIB);
    node.apply({ reservations: after });
    for (let second = 0; second < 10; second++) {
      await node.run(1000);
      expect(node.standingRoom.memory).toBeGreaterThanOrEqual(142 * GIB);
    }
    expect([node.daemonTasks, node.standingRoom.memory / GIB, node.lacks]).toEqual([[], 150, []]);
    node.updateDaemonService(after);
    await node.run(20 * MINUTE, MINUTE);
    expectUndisturbed(node, job);

    await node.deploy(before);
    node.reboot();
    await node.run(20 * MINUTE, MINUTE);
    expect([node.daemonTasks, node.standingRoom.memory / GIB, node.lacks, node.problems]).toEqual([[], 142, [], []]);
    expect(node.terminations).toEqual([]);
  });

  describe('on a busy node with no room to hold it twice', () => {
    let node: DeployedNode;
    let job: string;
    beforeEach(async () => {
      node = await launch(before, { memory: 192, enforceReservations: true });
      node.taskMemory = { capMiB: Number.POSITIVE_INFINITY, useMiB: GIB };
      job = node.queueJob(20 * GIB);
      node.apply({ reservations: after });
      await node.run(10_000);
    });

    test('is followed as soon as ECS takes the placeholder away', async () => {
      expect([node.lacks, heldGib(node, 'weights')]).toEqual([['blocked standing-handover'], 150]);
      expect(node.agent.status().taskMemoryCap.targetMiB).toBe(42 * GIB);
      node.updateDaemonService(after);
      await node.run(5000);
      expect([node.standingRoom.memory / GIB, node.lacks, node.problems]).toEqual([150, [], []]);
    });

    test('costs nothing if it is rolled back before that', async () => {
      await node.deploy(before);
      expect([node.daemonTasks.length, node.standingSlices, node.lacks]).toEqual([1, [], []]);
    });

    test('leaves it in service, saying what is not held, if a task gets there first', async () => {
      const queued = node.queueJob(60 * GIB);
      node.updateDaemonService(after);
      await node.run(60 * MINUTE, MINUTE);
      expect([node.lacks, node.problems]).toEqual([['blocked reservation-blocked'], ['standing-not-held']]);
      expect(node.reservation('weights').held.memoryMiB).toBe(node.standingRoom.memory);
      expectUndisturbed(node, queued);
      expectUndisturbed(node, job);
      node.ecs.containerExited(queued);
      await node.run(5000);
      expect([heldGib(node, 'weights'), node.problems]).toEqual([150, []]);
    });
  });

  test.each([80, 142, 143.3])('leaves a node that tasks have filled with all the %d GiB that it had', async (gib) => {
    const had = { name: 'weights', memory: Math.round(gib * GIB), cpu: 0 };
    const node = await launch([had], { memory: 192 });
    const job = node.queueJob(node.remaining.memory);
    node.apply({ reservations: after });
    await node.run(10_000);
    node.updateDaemonService(after);
    await node.run(10_000);
    expect([node.reservation('weights').held.memoryMiB, node.problems]).toEqual([had.memory, []]);
    node.ecs.containerExited(job);
    await node.run(5000);
    expect([heldGib(node, 'weights'), node.lacks]).toEqual([150, []]);
  });

  test('has an idle node shed the placeholder at once, but not before that is on disk', async () => {
    const node = await launch(before, { memory: 192 });
    node.diskFull = true;
    node.apply({ reservations: after });
    await node.run(10_000);
    expect(node.daemonTasks).toHaveLength(1);
    node.diskFull = false;
    await node.run(30_000);
    expect([node.daemonTasks, node.standingRoom.memory / GIB, node.lacks]).toEqual([[], 150, []]);
  });

  test('does not fail the start-up of a node that was launched just before it', async () => {
    const node = new DeployedNode({ memory: 192 * GIB, spec: { reservations: before } });
    node.updateDaemonService(after);
    await node.run(5 * MINUTE, MINUTE);
    node.apply({ reservations: after });
    await node.run(20 * MINUTE, MINUTE);
    expect([node.terminations, node.agent.membership.record.joined, heldGib(node, 'weights')]).toEqual([[], true, 150]);
  });
});

describe("a DAEMON service's placeholder that goes with no new spec", () => {
  const reservations = [standing('weights', 80, 512)];
  let node: DeployedNode;
  beforeEach(async () => {
    node = await launch(reservations);
  });

  test('is stood in for at once, and for good a minute later', async () => {
    const job = node.queueJob(GIB);
    node.updateDaemonService([standing('weights', 90)]);
    await node.run(3000);
    expect([node.reservation('weights').state, node.problems]).toEqual(['held', []]);
    await node.run(20 * MINUTE, MINUTE);
    node.updateDaemonService(reservations);
    await node.run(3000);
    expect([node.daemonTasks, node.reservation('weights').state]).toEqual([[], 'held']);
    expectUndisturbed(node, job);
  });

  test('has its place back if it returns, even after a long outage of ECS', async () => {
    node.fault = () => 'throttle';
    node.updateDaemonService([]);
    await node.run(10 * MINUTE, MINUTE);
    expect(node.problems).toContain('standing-placeholder-missing');
    node.fault = () => undefined;
    node.updateDaemonService(reservations);
    await node.run(5 * MINUTE, MINUTE);
    expect([node.daemonTasks.length, node.standingSlices, node.problems]).toEqual([1, [], []]);
  });

  test('is waited for after a reboot', async () => {
    node.reboot();
    await node.run(5 * MINUTE, 10_000);
    expect([node.daemonTasks.length, writes(node)]).toEqual([1, []]);
  });

  test.each([
    ['a reboot', () => node.reboot()],
    ['the loss of all its records', () => node.loseState({ runToo: true })],
  ])('does not cost the node after %s', async (_, mishap) => {
    node.updateDaemonService([]);
    mishap();
    await node.run(30 * MINUTE, MINUTE);
    expect([node.instance.status, node.reservation('weights').state, node.problems]).toEqual(['ACTIVE', 'held', []]);
  });
});
