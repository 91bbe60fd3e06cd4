import { BareFleet, cluster } from '../scaling/bare-fleet';

const LAG_MS = 5000;
const name = 'hpc.leaving';

test('filters and lists of attributes show each change late, and in order', () => {
  const fleet = new BareFleet({ instances: 3 });
  const { ecs } = fleet;
  const [first, second, third] = fleet.ids.map((id) => fleet.arnOf(id));
  const seenAt = (ms: number) => {
    fleet.time = start + ms + LAG_MS;
    const list = (request) => ecs.listContainerInstances({ cluster, ...request }).containerInstanceArns;
    const { attributes } = ecs.listAttributes({ cluster, targetType: 'container-instance', attributeName: name });
    expect(list({ filter: `attribute:${name} exists` })).toEqual(attributes.map(({ targetId }) => targetId));
    return [attributes.map(({ value }) => value), list({ status: 'DRAINING' })];
  };
  const start = fleet.time;
  ecs.staleReadsMs = LAG_MS;
  for (const change of [
    () => ecs.putAttributes({ cluster, attributes: [{ name, value: 'a', targetId: first }] }),
    () => ecs.putAttributes({ cluster, attributes: [{ name, value: 'b', targetId: second }] }),
    () => ecs.updateContainerInstancesState({ cluster, containerInstances: [second], status: 'DRAINING' }),
    () => ecs.deleteAttributes({ cluster, attributes: [first, third].map((targetId) => ({ name, targetId })) }),
    () => ecs.deregisterInstance(second),
  ]) {
    fleet.time++;
    change();
  }
  expect([0, 1, 2, 3, 4, 5].map(seenAt)).toEqual([
    [[], []],
    [['a'], []],
    [['a', 'b'], []],
    [['a', 'b'], [second]],
    [['b'], [second]],
    [[], []],
  ]);
});

test('once the lag has passed, reads of a fleet that has changed in every way are the truth', () => {
  const fleet = new BareFleet({ instances: 3 });
  const { ecs } = fleet;
  const containerInstances = fleet.ids.map((id) => fleet.arnOf(id));
  ecs.staleReadsMs = LAG_MS;
  fleet.putService('job', { schedulingStrategy: 'DAEMON' });
  const tasks = [...fleet.queue(5, 900), ...fleet.queue(1, 2000)];
  const read = () => [
    ecs.describeTasks({ cluster, tasks }),
    ecs.describeContainerInstances({ cluster, containerInstances }),
    ecs.listTasks({ cluster, containerInstance: containerInstances[0] }),
  ];
  fleet.run(1);
  ecs.stopTask({ cluster, task: tasks[0] });
  ecs.containerExited(tasks[1], 3);
  ecs.setAgentConnected(containerInstances[1], false);
  fleet.scaling.noteGone('i-3');
  fleet.run(11);
  fleet.time += LAG_MS;
  const stale = read();
  ecs.staleReadsMs = 0;
  expect(stale).toEqual(read());
});
