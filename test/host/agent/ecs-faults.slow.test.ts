import { eventually } from '../bed';
import { arnsOf, GIB, onBusyNode, reservationOf } from './busy-node';

/* Seconds of real trouble, through the real SDK. The agent's own tests cover ten minutes on a simulated clock. */

jest.setTimeout(120_000);

test.each(['outage', 'throttle'] as const)('during an ECS %s changes wait, and are made once it ends', (kind) =>
  onBusyNode(async ({ bed, node }) => {
    await node.agent('reserve old --memory=1GiB');
    const placeholders = arnsOf(node, 'cache');
    const endFault = bed.sandbox.faults.inject({ kind, action: /^ecs:/ });
    const callsBefore = bed.sandbox.calls.length;

    const [grow, release] = await Promise.all([node.agent('reserve cache --memory=5GiB'), node.agent('release old')]);

    expect(grow).toMatchObject({ outcome: 'waiting', message: expect.stringContaining('cannot start a placeholder') });
    expect(release).toMatchObject({ outcome: 'waiting' });
    expect(await reservationOf(node, 'cache')).toMatchObject({ state: 'waiting', held: { memoryMiB: 3 * GIB } });
    expect([node.held('cache').memory, node.held('old').memory]).toEqual([3 * GIB, GIB]);
    // It backs off: a pass runs each second, and far more often just after a request.
    const starts = bed.sandbox.calls.slice(callsBefore).filter(({ action }) => action === 'ecs:StartTask');
    expect(starts.length).toBeLessThan(10);

    endFault();

    await node.whole();
    await eventually(() => expect(arnsOf(node, 'old')).toEqual([]));
    expect(node.held('cache').memory).toBe(5 * GIB);
    expect(arnsOf(node, 'cache')).toEqual(expect.arrayContaining(placeholders));
    await eventually(() => expect(node.instance.attributes()['hpc.reserved-memory']).toBe(String(7 * GIB)));
  }),
);

test('placeholders whose StartTask replies were lost are not left behind', () =>
  onBusyNode(async ({ bed, node }) => {
    bed.sandbox.faults.inject({ kind: 'lost-reply', action: 'ecs:StartTask', times: 2 });
    await node.agent('reserve cache --memory=5GiB');
    await eventually(() =>
      expect(node.placeholders('cache').map(({ task }) => task.needs.memory)).toEqual(Array(5).fill(GIB)),
    );
    await node.agent('release cache');
    await eventually(() => expect(arnsOf(node, 'cache')).toEqual([]));
  }));
