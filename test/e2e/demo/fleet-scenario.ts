import { strict as assert } from 'node:assert';
import { GIB, JOB_FAMILY, memoryOf, mib, type Narrator, type Operator } from './scenario';

/** What a platform team does besides operating nodes. */
export interface Platform {
  /** Deploys the example again with this context, and returns when CloudFormation would. */
  deploy(context: Record<string, string>): Promise<void>;
  addInstance(): Promise<void>;
}

/** The example reserves 2 GiB. */
const GROWTH_GIB = 4;
const PERSISTED_GIB = 3;

/** Follows `playScenario`, on its one instance and beside its tasks. Throws where a step does not hold. */
export async function playFleetScenario(
  cluster: string,
  operator: Operator,
  platform: Platform,
  { step, fact }: Narrator,
): Promise<void> {
  const { eventually, ecsHpc } = operator;
  const ecs = (action: string, input = {}) => operator.ecs(action, { cluster, ...input });
  const runningJobs = async () => (await ecs('listTasks', { family: JOB_FAMILY })).taskArns.sort();
  async function instances() {
    const { containerInstanceArns: containerInstances } = await ecs('listContainerInstances');
    return (await ecs('describeContainerInstances', { containerInstances })).containerInstances;
  }
  const [first] = await instances();
  const jobs = await runningJobs();
  const firstNow = async () => (await instances()).find(({ ec2InstanceId }) => ec2InstanceId === first.ec2InstanceId);
  const expectTaken = (gib: number) =>
    eventually(async () => {
      const taken = memoryOf(first.remainingResources) - memoryOf((await firstNow()).remainingResources);
      assert.equal(taken, gib * GIB, `${first.ec2InstanceId} should have ${gib} GiB less for tasks`);
    });

  step(`Deploy the stack with its standing reservation raised by ${GROWTH_GIB} GiB`);
  await platform.deploy({ monitoringGiB: String(2 + GROWTH_GIB) });
  await expectTaken(GROWTH_GIB);
  fact(`the deploy reached the running ${first.ec2InstanceId}, which has ${GROWTH_GIB} GiB less for tasks`);

  step(`Reserve ${PERSISTED_GIB} GiB for the whole capacity, later instances included`);
  await ecsHpc(`reserve index --memory ${PERSISTED_GIB}GiB --capacity gpu --persist --wait`);
  await expectTaken(GROWTH_GIB + PERSISTED_GIB);
  fact(`${first.ec2InstanceId} holds it`);

  step('Start a second instance');
  await platform.addInstance();
  const second = await eventually(async () => {
    const found = (await instances()).find(({ ec2InstanceId }) => ec2InstanceId !== first.ec2InstanceId);
    assert.equal(found?.runningTasksCount, 1, 'a second instance should have joined, with its standing placeholder');
    return found;
  });
  const withheld = memoryOf(first.registeredResources) - memoryOf(second.registeredResources);
  // Two instances of one type can differ by a few MiB.
  assert.equal(Math.round(withheld / GIB), GROWTH_GIB + PERSISTED_GIB, 'it should have registered without both');
  fact(`${second.ec2InstanceId} registered ${mib(withheld)} less: it held the persisted reservation before any task`);
  await ecsHpc('status');

  step('Check that the deploy disturbed nothing');
  assert.deepEqual([(await firstNow()).status, await runningJobs()], ['ACTIVE', jobs], 'the tasks should run on');
  fact(`${first.ec2InstanceId} was not drained, and its ${jobs.length} tasks run on`);
}
