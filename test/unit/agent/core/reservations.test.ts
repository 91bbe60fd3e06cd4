import { MAX_RESERVATIONS } from '../../../../lib/model/names';
import { GIB, MINUTE, SimulatedNode } from '../simulated-node';

const sizes = (node, name?) => node.placeholders(name).map(({ needs }) => needs.memory);
const actions = (node) => node.calls.map(({ action }) => action);

let node: SimulatedNode;
beforeEach(async () => {
  node = new SimulatedNode();
  await node.run(1000);
});

describe('resizing', () => {
  test('grows by four equal slices, and shrinks by stopping some', async () => {
    expect(await node.reserve('cache', 32 * GIB)).toMatchObject({ outcome: 'done', message: '"cache" holds 32 GiB' });
    expect(sizes(node)).toEqual(Array(4).fill(8 * GIB));
    node.calls.length = 0;

    await node.reserve('cache', 24 * GIB);
    expect(sizes(node)).toEqual(Array(3).fill(8 * GIB));
    expect(actions(node)).not.toContain('StartTask');
    expect(node.instance.attributes).toMatchObject({ 'hpc.reserved-memory': '24576', 'hpc.state': 'ready' });
  });

  test('holds the extra on a full node, says so, and gives it back once there is room', async () => {
    await node.reserve('cache', 32 * GIB);
    const job = node.queueJob(68 * GIB);
    const reply = await node.reserve('cache', 31 * GIB);
    expect(reply).toMatchObject({ outcome: 'done', reservation: { held: { memoryMiB: 32 * GIB } } });
    expect(reply.message).toContain('an extra 1 GiB');

    node.ecs.containerExited(job);
    await node.run(5000);
    expect(node.remaining.memory).toBe(69 * GIB);
  });

  test('values are absolute: leaving CPU out gives it back', async () => {
    await node.reserve('both', GIB, { cpu: 2048 });
    expect(node.remaining).toMatchObject({ cpu: 14 * 1024, memory: 99 * GIB - 2 * 6 });
    await node.reserve('both', GIB);
    expect(node.remaining).toMatchObject({ cpu: 16 * 1024, memory: 99 * GIB });
  });

  test('many small increases do not pile up placeholders', async () => {
    for (let gib = 1; gib <= 60; gib++) await node.reserve('cache', gib * GIB + gib);
    expect(node.remaining.memory).toBe(40 * GIB - 60);
    expect(sizes(node).length).toBeLessThanOrEqual(16);
  });
});

describe('attributes', () => {
  const puts = () => actions(node).filter((action) => action === 'PutAttributes').length;
  const pass = async (afterMs: number) => {
    node.time += afterMs;
    await node.agent.pass();
  };
  const startOne = async () => {
    const running = () => node.placeholders().filter(({ lastStatus }) => lastStatus === 'RUNNING').length;
    for (const before = running(); running() === before; ) node.ecs.step(node.ecs.transitions()[0]);
    await pass(500);
  };
  beforeEach(async () => {
    node.calls.length = 0;
    node.submit({ verb: 'reserve', name: 'cache', memory: 32 * GIB, cpu: 0 });
    await pass(0);
    await startOne();
  });

  test('are put once for a change, though its placeholders start one by one', async () => {
    for (let count = 0; count < 3; count++) await startOne();
    expect([puts(), node.instance.attributes['hpc.reserved-memory']]).toEqual([1, '32768']);
  });

  test('do not wait long for a placeholder that is slow to start', async () => {
    await pass(15_000);
    expect(node.instance.attributes['hpc.reserved-memory']).toBe('8192');
  });

  test('that tasks are placed by do not wait at all', async () => {
    node.agent.add({ attributes: { 'hpc.pools': 'genome' } });
    await pass(0);
    expect(node.instance.attributes['hpc.pools']).toBe('genome');
  });
});

describe('on a busy node', () => {
  let jobs;
  beforeEach(() => {
    jobs = [90, 3, 3].map((gib) => node.queueJob(gib * GIB));
  });

  test('keeps each piece that comes free, even one smaller than a slice', async () => {
    const reply = await node.reserve('cache', 64 * GIB);
    expect(reply).toMatchObject({
      outcome: 'waiting',
      reservation: { state: 'waiting', held: { memoryMiB: 4 * GIB } },
    });
    expect(reply.message).toContain('no room for 60 GiB more');

    node.ecs.containerExited(jobs[1]);
    await node.run(10_000);
    expect(node.remaining.memory).toBeLessThan(GIB);
    node.ecs.containerExited(jobs[0]);
    await node.run(5000);
    expect(node.reservation('cache').state).toBe('held');
  });

  test('a reservation that waits costs few calls', async () => {
    await node.reserve('cache', 64 * GIB);
    await node.run(10 * MINUTE);
    node.calls.length = 0;
    await node.run(60 * MINUTE, 5000);
    expect(node.calls.length).toBeLessThanOrEqual(20);
  });

  test('all or nothing leaves the earlier reservation as it was', async () => {
    await node.reserve('cache', GIB, { cpu: 1024, forMs: 60 * MINUTE });
    const before = { remaining: node.remaining, reservation: node.reservation('cache') };
    const reply = await node.reserve('cache', 8 * GIB, { now: true });
    expect(reply.outcome).toBe('refused');
    expect(reply.message).toContain('no room');
    expect({ remaining: node.remaining, reservation: node.reservation('cache') }).toEqual(before);
  });

  test('all or nothing succeeds where it just fits', async () => {
    expect((await node.reserve('cache', 4 * GIB, { now: true })).outcome).toBe('done');
    expect(node.remaining.memory).toBe(0);
  });

  test('memory is not held while a stopping task still uses it', async () => {
    await node.run(1000);
    node.ecs.stopTask({ cluster: 'hpc', task: jobs[0] });
    node.submit({ verb: 'reserve', name: 'cache', memory: 64 * GIB, cpu: 0 });
    for (let passes = 0; passes < 5; passes++) {
      await node.agent.pass();
      for (const each of node.ecs.transitions()) if (each.kind !== 'stop') node.ecs.step(each);
    }
    expect(node.reservation('cache')).toMatchObject({ state: 'starting', held: { memoryMiB: 0 } });
  });
});

describe('order', () => {
  test('a late reserve cannot undo a release, after a restart either', async () => {
    expect((await node.release('cache', { issuedAt: node.time })).message).toContain('nothing to release');
    node.restart();
    const reply = await node.reserve('cache', GIB, { issuedAt: node.time - 1000 });
    expect(reply).toMatchObject({
      outcome: 'refused',
      message: expect.stringContaining('was changed by one issued at'),
    });
    expect(sizes(node)).toEqual([]);
  });

  test('a request delivered twice succeeds twice; on a tie a release wins', async () => {
    const issuedAt = node.time;
    await node.reserve('cache', GIB, { issuedAt });
    expect((await node.reserve('cache', GIB, { issuedAt })).outcome).toBe('done');
    expect((await node.reserve('cache', 2 * GIB, { issuedAt })).outcome).toBe('refused');
    expect((await node.release('cache', { issuedAt })).outcome).toBe('done');
    expect((await node.reserve('cache', GIB, { issuedAt })).outcome).toBe('refused');
    expect(sizes(node)).toEqual([]);
  });

  test('a late request is still refused once its name is forgotten', async () => {
    const issuedAt = node.time - 1;
    for (let count = 0; count < 300; count++) await node.release(`name-${count}`);
    expect(JSON.parse(node.disk).intents).toHaveLength(256);
    expect((await node.reserve('name-0', GIB, { issuedAt })).outcome).toBe('refused');
    expect((await node.reserve('name-0', GIB)).outcome).toBe('done');
  });

  test('a request from the future is refused', async () => {
    const reply = await node.reserve('cache', GIB, { issuedAt: node.time + 60 * MINUTE });
    expect(reply).toMatchObject({ outcome: 'refused', message: expect.stringContaining('1h ahead') });
  });
});

describe('leases', () => {
  test('count from the issue time, over a restart', async () => {
    await node.reserve('cache', GIB, { issuedAt: node.time - 4 * MINUTE, forMs: 5 * MINUTE });
    node.restart();
    await node.run(55_000);
    expect(sizes(node)).toEqual([GIB]);
    await node.run(10_000);
    expect(sizes(node)).toEqual([]);
  });

  test('until-idle ends with the last task, and a monitoring daemon does not count', async () => {
    node.addDaemonService('monitoring', { memory: 100, cpu: 0 });
    const jobs = [node.queueJob(GIB), node.queueJob(GIB)];
    await node.reserve('cache', GIB, { untilIdle: true });
    node.ecs.containerExited(jobs[0]);
    await node.run(30 * MINUTE, 10_000);
    expect(sizes(node)).toEqual([GIB]);
    node.ecs.containerExited(jobs[1]);
    await node.run(2000);
    expect(sizes(node)).toEqual([]);
  });

  test('until-idle on an idle node waits a quarter of an hour for a task', async () => {
    await node.reserve('cache', GIB, { untilIdle: true });
    await node.run(14 * MINUTE, 10_000);
    expect(sizes(node)).toEqual([GIB]);
    await node.run(2 * MINUTE, 10_000);
    expect(sizes(node)).toEqual([]);
  });
});

describe('refusals change nothing', () => {
  test.each([
    ['more than the node has', { name: 'cache', memory: 99 * GIB }, /99 GiB is more .* it has 100,346 MiB/],
    ['more CPU than it has', { name: 'cache', memory: 0, cpu: 16 * 1024 }, /16 vCPU is more .* it has 15.5 vCPU/],
    ['a standing name', { name: 'monitoring', memory: GIB }, /standing reservation.*change it in the stack/],
    ['releasing a standing name', { verb: 'release', name: 'monitoring' }, /standing reservation/],
  ])('%s', async (_, request, message) => {
    node = new SimulatedNode({ spec: { reservations: [{ name: 'monitoring', memory: 2 * GIB, cpu: 512 }] } });
    const { disk } = node;
    const reply = await node.ask({ verb: 'reserve', cpu: 0, ...request });
    expect(reply).toMatchObject({ outcome: 'refused', message: expect.stringMatching(message) });
    expect(node.disk).toBe(disk);
  });

  test('one reservation too many, while those that exist can still be resized', async () => {
    for (let count = 0; count < MAX_RESERVATIONS; count++) await node.reserve(`${count}`.padEnd(40, 'x'), 100);
    expect((await node.reserve('extra', 100)).message).toContain(`the limit is ${MAX_RESERVATIONS}`);
    expect((await node.reserve('0'.padEnd(40, 'x'), 200)).outcome).toBe('done');
    expect(JSON.stringify(node.agent.status()).length).toBeLessThan(12_000);
  });

  test('a full disk', async () => {
    await node.reserve('cache', GIB);
    node.diskFull = true;
    expect(await node.release('cache')).toMatchObject({
      outcome: 'refused',
      message: expect.stringContaining('ENOSPC'),
    });
    await node.run(2000);
    expect(sizes(node)).toEqual([GIB]);
    expect(node.problems).toEqual(['state-unwritable']);
    node.diskFull = false;
    await node.run(2000);
    expect(node.problems).toEqual([]);
  });

  test('a dry run', async () => {
    expect((await node.reserve('cache', GIB, { dryRun: true })).message).toContain('would reserve 1 GiB as "cache"');
    await node.run(2000);
    expect(sizes(node)).toEqual([]);
  });
});
