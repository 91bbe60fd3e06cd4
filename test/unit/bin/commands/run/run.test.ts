import { planRun, readChanges } from '../../../../../bin/ecs-hpc/commands/run/plan';
import { isUnplaced, taskResult, updateTracked, whyWaiting } from '../../../../../bin/ecs-hpc/commands/run/task-result';
import { startTasks } from '../../../../../bin/ecs-hpc/commands/run/tasks';
import type { JobRecord } from '../../../../../lib/model/job-record';

const JOB: JobRecord = {
  version: 1,
  job: 'score',
  taskDefinition: 'score:1',
  container: 'job',
  capacity: 'cpu',
  capacityProvider: 'provider',
  cpuUnits: 1024,
  memoryMiB: 2048,
  memoryLimitMiB: 2048,
  gpuCount: 0,
  maxMemoryMiB: 16_000,
  maxCpuUnits: 4096,
};
const plan = (typed = {}, job = {}) => planRun({ ...JOB, ...job }, readChanges(typed, []));

test.each([
  [{}, 2048, {}],
  [{ memory: '8g' }, 2048, { memory: 8192 }],
  [{ memory: '1g' }, 2048, { memory: 1024 }],
  [{ memory: '3g' }, 4096, { memoryReservation: 3072, memory: 4096 }],
  [{ memory: '8g' }, 4096, { memoryReservation: 8192, memory: 8192 }],
  [{ memoryLimit: '8g' }, 2048, { memoryReservation: 2048, memory: 8192 }],
  [
    { cpu: '2vcpu', env: ['A=1', 'B=', 'A=x=$y'] },
    2048,
    {
      cpu: 2048,
      environment: [
        { name: 'A', value: 'x=$y' },
        { name: 'B', value: '' },
      ],
    },
  ],
])('%j on a profile with a ceiling of %i', (typed, memoryLimitMiB, override) => {
  expect(plan(typed, { memoryLimitMiB }).overrides.containerOverrides).toEqual([{ name: 'job', ...override }]);
});

test.each([
  [{ memory: '16g' }, /16 GiB would wait for ever.*at most 16,000 MiB/],
  [{ cpu: '5vcpu' }, /5 vCPU would wait for ever.*at most 4 vCPU/],
  [{ memoryLimit: '1g' }, /less than the job's memory of 2 GiB/],
  [{ env: ['A'] }, /write it like NAME=value/],
  [{ env: [`A=${'x'.repeat(8200)}`] }, /ECS allows 8192/],
])('a run is refused: %#', (typed, message) => {
  expect(() => plan(typed)).toThrow(message);
});

test.each([
  ['EssentialContainerExited', { exitCode: 0 }, '', undefined, /exited with 0/],
  [
    'EssentialContainerExited',
    { exitCode: 137, reason: 'OutOfMemoryError: Container killed due to memory usage' },
    '',
    'out-of-memory',
    /limit is 2 GiB.*--memory 4096MiB/,
  ],
  ['EssentialContainerExited', { exitCode: 137 }, '', 'exit-code', /may have run out of memory/],
  ['UserInitiated', { exitCode: 0 }, 'Stopped by Ann', 'stopped', /Stopped by Ann/],
  [
    'TaskFailedToStart',
    {},
    'TaskFailedToStart: RESOURCE:MEMORY',
    'not-placed',
    /no instance of capacity "cpu" has 2 GiB free/,
  ],
  ['TaskFailedToStart', {}, 'MemberOf placement constraint unsatisfied.', 'not-placed', /partition/],
  ['TaskFailedToStart', { reason: 'CannotPullContainerError' }, '', 'not-started', /CannotPull/],
])('a task that ended by %s with %j', (stopCode, container, stoppedReason, code, message) => {
  const containers = [
    { name: 'sidecar', exitCode: 9 },
    { name: 'job', ...container },
  ];
  const result = taskResult(
    { task: { lastStatus: 'STOPPED', stopCode, stoppedReason, containers } as never, isOver: true },
    plan(),
  );
  expect([result.code, result.message]).toEqual([code, expect.stringMatching(message)]);
});

test('reads that lack a task, or go back in time, are outlasted', () => {
  const placed = { task: { version: 2, lastStatus: 'RUNNING', containerInstanceArn: 'instance' } };
  expect(isUnplaced(updateTracked(placed, { version: 1, lastStatus: 'PROVISIONING' }, 0))).toBe(false);
  const missing = updateTracked(placed, undefined, 1000);
  expect(updateTracked(missing, undefined, 290_000).isOver).toBe(false);
  expect(updateTracked(updateTracked(missing, placed.task, 290_000), undefined, 400_000).isOver).toBe(false);
  expect(taskResult(updateTracked(missing, undefined, 301_000), plan()).code).toBe('lost');
});

test('why a task waits', () => {
  const instance = (memoryMiB, partition?) =>
    ({
      attributes: { 'hpc.partition': partition },
      ecs: { status: 'ACTIVE', remaining: { memoryMiB, cpuUnits: 4096 } },
    }) as never;
  const lending = plan({}, { capacityLends: true });
  expect(whyWaiting(lending, [])).toMatch(/has no instances yet/);
  expect(whyWaiting(lending, [instance(9000, 'nightly')])).toMatch(/every instance .* is lent/);
  expect(whyWaiting(lending, [instance(9000, 'nightly'), instance(1024)])).toMatch(/emptiest of 1 instance has 1 GiB/);
  expect(whyWaiting(lending, [instance(9000, 'shared')])).toMatch(/may lack a live pool/);
});

test('failures[] is read: a reconnecting agent is tried again under a new token, and lack of room ends the run', async () => {
  const replies = [
    { tasks: Array(7).fill({}), failures: [{ reason: 'AGENT' }] },
    { tasks: Array(2).fill({}), failures: [{ reason: 'RESOURCE:CPU' }] },
  ];
  const sent = [];
  const send = async ({ input }) => replies[sent.push(input) - 1];
  const account = { selection: { cluster: 'hpc' }, call: (_, call) => call(), ecs: { send } } as never;
  const { tasks, failure } = await startTasks(account, plan(), { startedBy: 'run', count: 12, onProgress() {} });
  expect(sent).toMatchObject([
    { count: 10, clientToken: 'run-0' },
    { count: 5, clientToken: 'run-1' },
  ]);
  expect(tasks).toHaveLength(9);
  expect(failure.message).toMatch(/has 1 vCPU free.*RESOURCE:CPU/);
});
