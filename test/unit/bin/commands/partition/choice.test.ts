import { assignmentResult, chooseInstances, mayHaveTaken } from '../../../../../bin/ecs-hpc/commands/partition/choice';

function node(instanceId, { tasks = 0, freeMiB = 1000, lentTo = undefined, state = 'ready', status = 'ACTIVE' } = {}) {
  const ecs = { status, registered: { memoryMiB: 1000, cpuUnits: 1 }, remaining: { memoryMiB: freeMiB, cpuUnits: 1 } };
  const partition = lentTo && { name: lentTo, kind: 'lent' };
  return { instance: { instanceId, ecs }, reply: { status: { tasks, state, partition } } } as never;
}

test("the partition's own come first, the busiest first, and then the emptiest", () => {
  const { queue, passedOver } = chooseInstances('nightly', [
    node('busy', { tasks: 3 }),
    node('large-task', { tasks: 1, freeMiB: 100 }),
    node('small-task', { tasks: 1, freeMiB: 900 }),
    node('own-idle', { lentTo: 'nightly' }),
    node('own-busy', { lentTo: 'nightly', tasks: 9 }),
    node('taken', { lentTo: 'weekly' }),
    node('retiring', { state: 'retiring' }),
    node('draining', { status: 'DRAINING' }),
  ]);
  expect(queue.map(({ instanceId }) => instanceId)).toEqual([
    'own-busy',
    'own-idle',
    'small-task',
    'large-task',
    'busy',
  ]);
  expect(passedOver.map(({ why }) => why)).toEqual(['lent to "weekly"', 'retiring', 'DRAINING']);
});

test.each([
  [{ reply: { outcome: 'waiting' } }, true, 'waiting'],
  [{ reply: { outcome: 'refused', partition: { name: 'weekly' } } }, false, 'skipped'],
  [{ reply: { outcome: 'refused', partition: { name: 'nightly' } } }, true, 'refused'],
  [{ failure: { code: 'ssm-offline' } }, false, 'skipped'],
  [{ failure: { code: 'no-answer' } }, true, 'failed'],
])('another instance is tried only where %j surely took none', (answer, taken, outcome) => {
  const full = { instance: {}, ...answer } as never;
  expect([mayHaveTaken('nightly', full), assignmentResult('nightly', full, true).outcome]).toEqual([taken, outcome]);
});
