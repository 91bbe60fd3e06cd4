import { GIB, MINUTE, SimulatedNode } from '../simulated-node';

/* The node has 100 GiB and 16 vCPU. */

const HOUR = 60 * MINUTE;
const refusal = (cause: RegExp) => ({ outcome: 'refused', message: expect.stringMatching(cause) });

let node: SimulatedNode;
beforeEach(async () => {
  node = new SimulatedNode();
  await node.run(1000);
});

describe('beside open-ended holds', () => {
  test.each([
    [41 * GIB, {}, /needs 41 GiB.* has 100 GiB.*take 61,446 MiB \("cache" 61,446 MiB\), which leaves 40,954 MiB/],
    [41 * GIB, { forMs: HOUR }, /needs 41 GiB/],
    [0, { cpu: 16 * 1024 }, /needs 16 vCPU.*take 1 vCPU.*leaves 15 vCPU/],
    [40_954, { cpu: 2048 }, /needs 40,966 MiB, with 12 MiB for its CPU's placeholders/],
  ])('%d MiB %j is refused, by a dry run too', async (memory, options, arithmetic) => {
    await node.reserve('cache', 60 * GIB, { cpu: 1024 });
    const { disk } = node;
    for (const dryRun of [true, false]) {
      expect(await node.reserve('more', memory, { ...options, dryRun })).toMatchObject(refusal(arithmetic));
    }
    expect(node.disk).toBe(disk);
    expect((await node.reserve('more', 40_954)).outcome).toBe('done');
  });

  test('one that still waits counts in full, and a lease not at all', async () => {
    await node.reserve('leased', 80 * GIB, { forMs: HOUR });
    expect((await node.reserve('first', 60 * GIB)).outcome).toBe('waiting');
    expect(await node.reserve('second', 60 * GIB)).toMatchObject(refusal(/"first" 60 GiB/));
    expect((await node.reserve('leased', 80 * GIB, { forMs: 2 * HOUR })).outcome).toBe('done');
    expect((await node.reserve('leased', 70 * GIB)).outcome).toBe('done');
  });

  test('a growth that becomes impossible falls back to what it had, and goes on once it can fit', async () => {
    await node.reserve('leased', 60 * GIB, { forMs: HOUR });
    await node.reserve('cache', 10 * GIB);
    for (const _ of [1, 2]) await node.reserve('cache', 70 * GIB);
    expect(node.remaining.memory).toBeLessThan(2 * GIB);
    await node.reserve('leased', 60 * GIB);
    await node.run(5000);
    expect([node.remaining.memory, node.problems]).toEqual([30 * GIB, ['wait-impossible']]);
    expect(node.reservation('cache')).toMatchObject({ state: 'waiting', held: { memoryMiB: 10 * GIB } });
    expect((await node.reserve('cache', 70 * GIB)).outcome).toBe('refused');
    expect((await node.reserve('small', 20 * GIB)).outcome).toBe('done');

    node.calls.length = 0;
    await node.run(10 * MINUTE, 10_000);
    expect(node.calls.filter(({ action }) => action.endsWith('Task'))).toEqual([]);
    await node.release('leased');
    await node.run(5000);
    expect([node.reservation('cache').state, node.problems]).toEqual(['held', []]);
  });

  test('an impossible wait that the first release stored gives back what it gathered', async () => {
    await node.reserve('first', 60 * GIB, { forMs: HOUR });
    await node.reserve('second', 10 * GIB);
    await node.reserve('second', 70 * GIB);
    const state = JSON.parse(node.disk);
    node.disk = JSON.stringify({ ...state, intents: state.intents.map(({ floor, expiresAt, ...rest }) => rest) });
    node.restart();
    await node.run(5000);
    expect(node.remaining.memory).toBe(30 * GIB);
  });
});

describe('done means as asked', () => {
  test.each([{ forMs: HOUR }, { forMs: HOUR, now: true }, { forMs: HOUR, dryRun: true }, { untilIdle: true }])(
    'a lease %j that is over on arrival changes nothing',
    async (lease) => {
      await node.reserve('cache', 8 * GIB, { issuedAt: node.time - 3 * HOUR });
      const { disk } = node;
      const reply = await node.reserve('cache', 16 * GIB, { ...lease, issuedAt: node.time - HOUR });
      expect(reply).toMatchObject(refusal(/is over, so nothing changed/));
      expect(node.disk).toBe(disk);
    },
  );

  test('a lease that ends while it waits is no success, nor is a second copy of its request', async () => {
    node.queueJob(99 * GIB);
    const request = { verb: 'reserve', name: 'cache', memory: 8 * GIB, cpu: 0, forMs: 5000, issuedAt: node.time };
    const submission = node.submit(request);
    await node.run(6000);
    for (const reply of [submission.reply(), await node.ask(request)]) {
      expect(reply).toMatchObject(refusal(/holds nothing: its lease/));
    }
  });

  test('a node that cannot see its tasks does not take itself for idle', async () => {
    node.ecsAgentDown = true;
    node.restart();
    await node.run(1000);
    const lease = { untilIdle: true, issuedAt: node.time - HOUR, dryRun: true };
    expect((await node.reserve('cache', GIB, lease)).outcome).toBe('done');
  });

  test("a second copy of a request is refused if it has ended for a later release's reason", async () => {
    const issuedAt = node.time;
    const intents = [{ name: 'cache', issuedAt, memory: 0, cpu: 0, ended: 'preempted' }];
    node.disk = JSON.stringify({ ...JSON.parse(node.disk), intents });
    node.restart();
    expect(await node.reserve('cache', GIB, { issuedAt })).toMatchObject(refusal(/holds nothing: it has ended$/));
  });

  test('a release that a newer reserve overtakes is refused', async () => {
    await node.reserve('cache', GIB);
    const release = node.submit({ verb: 'release', name: 'cache' });
    await node.reserve('cache', GIB);
    expect(release.reply()).toMatchObject(refusal(/newer request/));
  });
});
