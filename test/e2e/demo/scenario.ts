import { strict as assert } from 'node:assert';
import { formatMemory } from '../../../lib/model/quantities';

/** The tools that the scenario is played with. */
export interface Operator {
  /** Calls ECS, as `ecs('runTask', input)`, in the API's own shapes. */
  ecs(action: string, input: object);
  /** Runs the CLI, which must succeed. */
  ecsHpc(args: string): Promise<void>;
  /** Repeats a check for as long as this account may take to satisfy it. */
  eventually<T>(check: () => Promise<T>): Promise<T>;
}

export interface Narrator {
  step(title: string): void;
  fact(text: string): void;
}

export const JOB_FAMILY = 'ecs-hpc-scenario';
/** It only sleeps: ECS counts what a task declares, not what it uses. */
const JOB = { name: 'job', image: 'public.ecr.aws/docker/library/busybox:stable', command: ['sleep', '7200'] };

export const GIB = 1024;
const FIRST_TASK = 80 * GIB;
const SECOND_TASK = 32 * GIB;

export const mib = (amount: number) => `${amount.toLocaleString('en-US')} MiB`;
const shortId = (arn: string) => arn.slice(arn.lastIndexOf('/') + 1).slice(0, 8);
export const memoryOf = (resources) => resources.find(({ name }) => name === 'MEMORY').integerValue;

/** Reserves, shrinks and releases beside a running task, on a cluster of one instance. Throws where a step does not hold. */
export async function playScenario(cluster: string, operator: Operator, { step, fact }: Narrator): Promise<void> {
  const { eventually, ecsHpc } = operator;
  const ecs = (action: string, input = {}) => operator.ecs(action, { cluster, ...input });
  const describeTask = async (arn: string) => (await ecs('describeTasks', { tasks: [arn] })).tasks[0];
  const { containerInstanceArns: containerInstances } = await ecs('listContainerInstances');
  const describeInstance = async () =>
    (await ecs('describeContainerInstances', { containerInstances })).containerInstances[0];

  const runTask = (memory: number) =>
    ecs('runTask', { taskDefinition: JOB_FAMILY, overrides: { containerOverrides: [{ name: 'job', memory }] } });

  async function placeTask(memory: number) {
    const { tasks, failures } = await runTask(memory);
    assert.equal(tasks.length, 1, `ECS should place a task of ${mib(memory)}, but said ${JSON.stringify(failures)}`);
    const task = await eventually(async () => {
      const described = await describeTask(tasks[0].taskArn);
      assert.equal(described.lastStatus, 'RUNNING', 'the task should be running');
      return described;
    });
    fact(`task ${shortId(task.taskArn)} is ${task.lastStatus}`);
    return task;
  }

  async function expectRemaining(expected: number, before: number): Promise<void> {
    const remaining = await eventually(async () => {
      const amount = memoryOf((await describeInstance()).remainingResources);
      assert.equal(amount, expected, `ECS should have ${mib(expected)} remaining, but has ${mib(amount)}`);
      return amount;
    });
    const change = `${formatMemory(Math.abs(remaining - before))} ${remaining < before ? 'less' : 'more'}`;
    fact(`ECS's remaining memory went from ${mib(before)} to ${mib(remaining)}: ${change}`);
  }

  step('Look at the instance');
  // The standing CPU reservation's daemon is placed just after registration.
  const atStart = await eventually(async () => {
    const instance = await describeInstance();
    assert.equal(instance.runningTasksCount, 1, "the standing reservation's placeholder should be running");
    return instance;
  });
  const empty = memoryOf(atStart.remainingResources);
  fact(`${atStart.ec2InstanceId} registered ${mib(memoryOf(atStart.registeredResources))}; ${mib(empty)} remain`);

  step(`Run a task of ${formatMemory(FIRST_TASK)}`);
  await operator.ecs('registerTaskDefinition', {
    family: JOB_FAMILY,
    containerDefinitions: [{ ...JOB, memory: GIB }],
  });
  const first = await placeTask(FIRST_TASK);
  const free = empty - FIRST_TASK;
  await expectRemaining(free, empty);

  step('Reserve 25 GiB on the running instance');
  await ecsHpc('reserve cache --memory 25GiB --capacity gpu --wait');
  await expectRemaining(free - 25 * GIB, free);
  await ecsHpc('status');

  step(`Try a task of ${formatMemory(SECOND_TASK)}, which had room a moment ago`);
  const { tasks, failures } = await runTask(SECOND_TASK);
  assert.deepEqual([tasks.length, failures[0]?.reason], [0, 'RESOURCE:MEMORY'], 'ECS should refuse it for memory');
  fact(`ECS refused it: ${failures[0].reason}`);

  step('Shrink the reservation to 10 GiB');
  await ecsHpc('reserve cache --memory 10GiB --capacity gpu --wait');
  await expectRemaining(free - 10 * GIB, free - 25 * GIB);

  step('Release it');
  await ecsHpc('release cache --capacity gpu');
  await expectRemaining(free, free - 10 * GIB);

  step(`Try the task of ${formatMemory(SECOND_TASK)} again`);
  await placeTask(SECOND_TASK);
  await expectRemaining(free - SECOND_TASK, free);

  step('Check that nothing was disturbed');
  const [firstNow, atEnd] = await Promise.all([describeTask(first.taskArn), describeInstance()]);
  const life = ({ lastStatus, desiredStatus, startedAt, memory }) => ({ lastStatus, desiredStatus, startedAt, memory });
  assert.deepEqual(life(firstNow), life(first), 'the first task should run on as it was');
  fact(`task ${shortId(firstNow.taskArn)} is still ${firstNow.lastStatus}, at its size and without a restart`);
  const registration = ({ status, registeredAt, registeredResources }) => ({
    status,
    registeredAt,
    registeredResources,
  });
  assert.deepEqual(registration(atEnd), registration(atStart), 'the instance should keep its first registration');
  fact(`${atEnd.ec2InstanceId} is still ${atEnd.status}, under its first registration`);
}
