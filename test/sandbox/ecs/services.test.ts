import { BareFleet, cluster } from '../scaling/bare-fleet';

/** Four tasks of `web:1`, on instances that hold two each. */
function serving(instances: number, deploymentConfiguration = {}) {
  const fleet = new BareFleet({ instances });
  const { ecs } = fleet;
  const deploy = (taskDefinition: string) =>
    fleet.putService('web', { taskDefinition, desiredCount: 4, deploymentConfiguration });
  fleet.define('web', 500);
  fleet.define('web', 500);
  deploy('web:1');
  ecs.settle();
  const live = () =>
    fleet.ids.flatMap((id) => ecs.tasksOn(fleet.arnOf(id))).filter((it) => it.lastStatus !== 'STOPPED');
  const running = () => live().filter((it) => it.lastStatus === 'RUNNING' && it.desiredStatus === 'RUNNING');
  /** Steps the hosts, failing each start of `web:2`, for some seconds. */
  const failNewTasks = (seconds: number) => {
    for (let second = 0; second < seconds; second++, fleet.time += 1000) {
      ecs.schedule();
      for (let [next] = ecs.transitions(); next; [next] = ecs.transitions()) {
        if (next.kind === 'start' && next.task.revision === 2) ecs.containerExited(next.task.arn, 1);
        else ecs.step(next);
      }
    }
  };
  const revisions = () => running().map(({ revision }) => revision);
  return { fleet, ecs, deploy, live, running, revisions, failNewTasks, rollout: () => ecs.rolloutOf(cluster, 'web') };
}

describe('a rolling deployment', () => {
  test.each([
    [undefined, undefined, 4, 8],
    [100, 130, 4, 5],
    [60, 100, 3, 4],
    [0, 100, 0, 4],
  ])(
    'with a minimum of %s and a maximum of %s per cent has %d to %d tasks',
    (minimumHealthyPercent, maximumPercent, ...range) => {
      const { ecs, deploy, live, running, revisions, rollout } = serving(5, { minimumHealthyPercent, maximumPercent });
      const [healthy, total] = [[], []];
      deploy('web:2');
      for (let [next] = ecs.transitions(); next; [next] = ecs.transitions()) {
        expect(rollout().state).toBe('IN_PROGRESS');
        healthy.push(running().length);
        total.push(live().length);
        ecs.step(next);
      }
      expect([Math.min(...healthy), Math.max(...total)]).toEqual(range);
      expect([revisions(), rollout()]).toEqual([[2, 2, 2, 2], { state: 'COMPLETED', isSteady: true, failedStarts: 0 }]);
    },
  );

  test('waits for room when it may stop nothing, and shows both deployments meanwhile', () => {
    const { fleet, ecs, deploy, revisions } = serving(2);
    const deployments = () => ecs.describeServices({ cluster, services: ['web'] }).services[0].deployments;
    deploy('web:2');
    fleet.run(1);
    expect(deployments()).toMatchObject([
      { status: 'PRIMARY', rolloutState: 'IN_PROGRESS', runningCount: 0 },
      { status: 'ACTIVE', runningCount: 4 },
    ]);
    fleet.scaling.resize('group', { desiredCapacity: 3 });
    fleet.run(2);
    expect([revisions(), deployments()]).toMatchObject([[2, 2, 2, 2], [{ rolloutState: 'COMPLETED' }]]);
  });

  test('counts failed starts and goes on trying, until the earlier version is deployed again', () => {
    const { ecs, deploy, running, failNewTasks, rollout } = serving(3);
    const before = running();
    deploy('web:2');
    failNewTasks(5);
    expect(rollout()).toEqual({ state: 'IN_PROGRESS', isSteady: false, failedStarts: 10 });
    deploy('web:1');
    ecs.settle();
    expect([running(), rollout().state]).toEqual([before, 'COMPLETED']);
  });

  test.each([
    [false, [1, 1], false],
    [true, [1, 1, 1, 1], true],
  ])('is failed by the circuit breaker; with rollback %s it leaves %j', (rollback, left, isSteady) => {
    const deploymentCircuitBreaker = { enable: true, rollback };
    const { deploy, revisions, failNewTasks, rollout } = serving(2, {
      minimumHealthyPercent: 50,
      deploymentCircuitBreaker,
    });
    deploy('web:2');
    failNewTasks(1);
    expect(rollout()).toMatchObject({ state: 'IN_PROGRESS', failedStarts: 2 });
    failNewTasks(9);
    expect(rollout()).toMatchObject({ state: 'FAILED', isSteady });
    expect(rollout().failedStarts).toBeLessThanOrEqual(4);
    expect(revisions()).toEqual(left);
  });
});

test("a draining instance keeps a service's tasks until their replacements run", () => {
  const { fleet, ecs, running } = serving(2);
  const arn = fleet.arnOf('i-1');
  const left = () => running().filter(({ instanceArn }) => instanceArn === arn).length;
  ecs.updateContainerInstancesState({ cluster, containerInstances: [arn], status: 'DRAINING' });
  fleet.run(1);
  expect(left()).toBe(2);
  fleet.scaling.resize('group', { desiredCapacity: 3 });
  fleet.run(2);
  expect([left(), running().length]).toEqual([0, 4]);
});

test('a daemon that does not fit holds the room that comes free, until its service is deleted', () => {
  const fleet = new BareFleet({ instances: 1 });
  const [, second] = fleet.queue(2, 500);
  fleet.define('watch', 600);
  fleet.putService('watch', { schedulingStrategy: 'DAEMON' });
  const [waiting] = fleet.queue(1, 500);
  fleet.ecs.containerExited(second);
  expect([fleet.ecs.task(waiting).lastStatus, fleet.ecs.rolloutOf(cluster, 'watch').isSteady]).toEqual([
    'PROVISIONING',
    false,
  ]);
  fleet.ecs.deleteService(cluster, 'watch');
  expect(fleet.ecs.task(waiting).lastStatus).toBe('PENDING');
});
