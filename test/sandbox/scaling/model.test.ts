import { BareFleet, cluster, ON_PROVIDER } from './bare-fleet';
import { MINUTE_MS } from './model';
import { shortfallOf } from './policy';

const UNMANAGED = { managedScaling: { status: 'DISABLED' } } as const;

describe('managed scale-out', () => {
  test('an empty group goes to two instances, whatever waits, and on only after their warm-up', () => {
    const fleet = new BareFleet();
    const tasks = fleet.queue(5);
    fleet.run(1);
    expect([fleet.scaling.reservationOf('group'), fleet.desired]).toEqual([200, 2]);
    fleet.run(4);
    expect([fleet.scaling.reservationOf('group'), fleet.desired]).toEqual([250, 2]);
    fleet.run(2);
    expect(fleet.desired).toBe(5);
    expect(tasks.map((arn) => fleet.ecs.task(arn).lastStatus)).toEqual(Array(5).fill('RUNNING'));
  });

  test.each([
    ['packs the tasks', {}, {}, 1 + 3],
    ['takes at least the minimum step', { minimumScalingStepSize: 5 }, {}, 1 + 5],
    ['takes at most the maximum step', { maximumScalingStepSize: 2 }, {}, 1 + 2],
    ['keeps spare instances below a target of 100', { targetCapacity: 80 }, {}, 5],
    ["stops at the group's maximum", {}, { maxSize: 3 }, 3],
  ])('%s', (_, managedScaling, group, desired) => {
    const fleet = new BareFleet({ instances: 1, managedScaling, group });
    fleet.queue(2 + 5, 400);
    fleet.run(1);
    expect([fleet.desired, fleet.launched.length]).toEqual([desired, desired]);
  });

  test.each([
    [120, 5],
    [300, 2],
  ])(
    'with boots of four minutes, a warm-up of %d s launches %d instances for one task',
    (instanceWarmupPeriod, total) => {
      const fleet = new BareFleet({ managedScaling: { instanceWarmupPeriod, minimumScalingStepSize: 3 } });
      fleet.bootMs = 4 * MINUTE_MS;
      fleet.queue(1);
      fleet.run(9);
      expect(fleet.launched).toHaveLength(total);
    },
  );

  test.each([
    ['too big for the type', 1001, []],
    ['with a constraint that no instance meets', 100, [{ type: 'memberOf', expression: 'attribute:model == v2' }]],
  ])('a task %s holds the metric at its target, and waits for ten minutes', (_, memory, placementConstraints) => {
    const fleet = new BareFleet({ instances: 1 });
    const [arn] = fleet.queue(1, memory, { placementConstraints });
    fleet.run(10);
    expect([fleet.scaling.reservationOf('group'), fleet.desired]).toEqual([100, 1]);
    expect(fleet.ecs.task(arn).lastStatus).toBe('PROVISIONING');
    fleet.run(0.5);
    expect(fleet.ecs.task(arn)).toMatchObject({ lastStatus: 'STOPPED', stopCode: 'TaskFailedToStart' });
  });

  test('the largest type sets the count, the smallest what may run, and the neediest set of tasks wins', () => {
    const sizes = [1000, 4000].map((memory) => ({ memory, cpu: 1024, gpus: 0 }));
    const tasks = (count, memory, constraints = []) =>
      Array(count).fill({ needs: { memory, cpu: 0, gpus: 0 }, constraints });
    expect(shortfallOf([...tasks(9, 1000), ...tasks(9, 500), ...tasks(50, 1001)], sizes)).toBe(3);
    expect(shortfallOf(tasks(9, 10, [{ type: 'distinctInstance' }]), sizes)).toBe(9);
  });

  test("a service's tasks ask for instances only through a capacity provider", () => {
    const fleet = new BareFleet({ instances: 1 });
    fleet.define('web', 1000);
    fleet.putService('web', { desiredCount: 3 });
    fleet.run(2);
    expect(fleet.desired).toBe(1);
    fleet.putService('web', { desiredCount: 3, capacityProviderStrategy: ON_PROVIDER });
    fleet.run(3);
    expect(fleet.ecs.rolloutOf(cluster, 'web').state).toBe('COMPLETED');
  });

  test('a provider that is off its cluster scales nothing', () => {
    const fleet = new BareFleet();
    fleet.queue(1);
    fleet.ecs.removeCapacityProvider('provider');
    fleet.run(5);
    expect(fleet.launched).toEqual([]);
  });
});

describe('managed scale-in', () => {
  test('takes 15 low points, then under half of the group a minute, down to the minimum', () => {
    const fleet = new BareFleet({ instances: 10, group: { minSize: 1 } });
    fleet.run(9);
    const sizes = Array.from({ length: 7 }, () => {
      const { length } = fleet.members;
      fleet.run(1);
      return length;
    });
    expect(sizes).toEqual([10, 6, 4, 3, 2, 1, 1]);
  });

  test('one point on target starts the count again', () => {
    const fleet = new BareFleet({ instances: 1 });
    const task = fleet.startOn('i-1');
    fleet.run(1);
    fleet.ecs.containerExited(task);
    fleet.run(14);
    expect(fleet.ids).toEqual(['i-1']);
    fleet.run(1);
    expect(fleet.ids).toEqual([]);
  });

  test('only a daemon leaves an instance empty, and only an empty one loses its protection', () => {
    const fleet = new BareFleet({ instances: 4 });
    fleet.putService('job', { schedulingStrategy: 'DAEMON' });
    fleet.startOn('i-1');
    fleet.startOn('i-3');
    fleet.run(1);
    expect(fleet.scaling.reservationOf('group')).toBe(50);
    expect(fleet.members.every(({ isProtected }) => isProtected)).toBe(true);
    fleet.run(30);
    expect([fleet.ids, fleet.warned]).toEqual([
      ['i-1', 'i-3'],
      ['i-2', 'i-4'],
    ]);
  });

  test('protection comes back with a task', () => {
    const fleet = new BareFleet({ instances: 1, group: { minSize: 1 } });
    fleet.run(10);
    expect(fleet.members[0].isProtected).toBe(false);
    fleet.startOn('i-1');
    fleet.scaling.resize('group', { minSize: 0, maxSize: 0 });
    fleet.run(1);
    expect(fleet.members).toMatchObject([{ state: 'InService', isProtected: true }]);
  });

  test('a target below 100 keeps an instance in an idle group', () => {
    const fleet = new BareFleet({ managedScaling: { targetCapacity: 90 } });
    fleet.run(60);
    expect([fleet.launched, fleet.terminated]).toEqual([['i-1'], []]);
  });

  test('without protection a busy instance can be chosen, and its task gets 48 hours', () => {
    const group = { protectedFromScaleIn: false };
    const fleet = new BareFleet({ instances: 2, group, managedTerminationProtection: 'DISABLED' });
    const task = fleet.startOn('i-1');
    fleet.run(10);
    expect([fleet.members[0].state, fleet.ecs.instanceOf('i-1').status]).toEqual(['Terminating:Wait', 'DRAINING']);
    fleet.run(48 * 60 - 1);
    expect(fleet.ecs.task(task).lastStatus).toBe('RUNNING');
    fleet.run(1);
    expect(fleet.ecs.task(task).stopCode).toBe('TerminationNotice');
  });
});

describe('a group', () => {
  test('replaces an instance that dies, with one that is pending at first', () => {
    const fleet = new BareFleet({ instances: 2, ...UNMANAGED });
    fleet.scaling.noteGone('i-1');
    fleet.scaling.tick();
    expect(fleet.members).toMatchObject([{ id: 'i-2' }, { id: 'i-3', state: 'Pending' }]);
    fleet.run(0.5);
    expect(fleet.members[1].state).toBe('InService');
  });

  test('moves its desired capacity within new limits, and refuses one outside them', () => {
    const fleet = new BareFleet({ instances: 3, ...UNMANAGED });
    const desiredAfter = (sizes) => {
      fleet.scaling.resize('group', sizes);
      return fleet.desired;
    };
    expect([{ minSize: 1 }, { minSize: 4 }, { minSize: 0 }, { maxSize: 2 }, { maxSize: 9 }].map(desiredAfter)).toEqual([
      3, 4, 4, 2, 2,
    ]);
    expect(() => desiredAfter({ desiredCapacity: 10 })).toThrow('must be between');
    expect(() => desiredAfter({ minSize: 10 })).toThrow('Max bound');
  });

  test('shrinks by its outdated instances first', () => {
    const fleet = new BareFleet({ ...UNMANAGED });
    for (const [index, Version] of ['2', '1', '2'].entries()) {
      fleet.scaling.putGroup({ name: 'group', minSize: 0, maxSize: 3, launch: { source: { Version } } }, index + 1);
      fleet.run(1);
    }
    fleet.scaling.resize('group', { desiredCapacity: 2 });
    fleet.run(1);
    expect(fleet.ids).toEqual(['i-1', 'i-3']);
  });

  test('is not deleted while an instance is protected, and protection outlives the provider', () => {
    const fleet = new BareFleet({ instances: 1 });
    fleet.ecs.removeCapacityProvider('provider');
    fleet.scaling.beginDeletion('group');
    fleet.run(60);
    expect([fleet.desired, fleet.ids]).toEqual([0, ['i-1']]);

    expect(() => fleet.scaling.terminateInstance('i-1', { decrement: true })).toThrow('minSize (0)');
    fleet.scaling.terminateInstance('i-1', { decrement: false });
    fleet.run(1);
    expect([fleet.scaling.groups.size, fleet.launched]).toEqual([0, ['i-1']]);
  });

  test('does nothing while it is off, but shrink to be deleted', () => {
    const fleet = new BareFleet({ instances: 2, group: { protectedFromScaleIn: false } });
    fleet.scaling.isOn = false;
    fleet.scaling.noteGone('i-1');
    const waiting = fleet.queue(2)[1];
    fleet.run(60);
    expect([fleet.ids, fleet.ecs.task(waiting).lastStatus]).toEqual([['i-2'], 'PROVISIONING']);
    fleet.scaling.beginDeletion('group');
    fleet.run(1);
    expect([fleet.scaling.groups.size, fleet.terminated]).toEqual([0, ['i-2']]);
  });
});

describe('terminating a protected instance', () => {
  test.each([
    [true, ['i-2']],
    [false, ['i-2', 'i-3']],
  ])('with decrement %s leaves %j', (decrement, ids) => {
    const fleet = new BareFleet({ instances: 2 });
    fleet.scaling.terminateInstance('i-1', { decrement });
    fleet.run(1);
    expect(fleet.ids).toEqual(ids);
  });

  test('cannot decrement at the minimum, and then changes nothing', () => {
    const fleet = new BareFleet({ instances: 2, group: { minSize: 2 } });
    expect(() => fleet.scaling.terminateInstance('i-1', { decrement: true })).toThrow('minSize (2)');
    fleet.run(1);
    expect([fleet.ids, fleet.warned]).toEqual([['i-1', 'i-2'], []]);
  });

  test('waits for its tasks under managed draining, with its replacement under way, and is not done twice', () => {
    const fleet = new BareFleet({ instances: 1 });
    const task = fleet.startOn('i-1');
    fleet.scaling.terminateInstance('i-1', { decrement: false });
    fleet.run(1);
    expect(fleet.members.map(({ state }) => state)).toEqual(['Terminating:Wait', 'InService']);
    expect(() => fleet.scaling.terminateInstance('i-1', { decrement: true })).toThrow('being terminated');
    fleet.ecs.containerExited(task);
    fleet.run(1);
    expect([fleet.ids, fleet.desired]).toEqual([['i-2'], 1]);
  });

  test('kills its tasks without managed draining', () => {
    const fleet = new BareFleet({ instances: 1, managedDraining: 'DISABLED' });
    const task = fleet.startOn('i-1');
    fleet.scaling.terminateInstance('i-1', { decrement: true });
    expect(fleet.ecs.task(task).stopCode).toBe('TerminationNotice');
  });
});
