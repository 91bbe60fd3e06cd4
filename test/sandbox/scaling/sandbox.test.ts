import { AutoScaling } from '@aws-sdk/client-auto-scaling';
import { addInstance, startFixture, until } from '../fixture';

const cluster = 'main';
const AutoScalingGroupName = 'group';
const STEPPED = { minuteMs: Number.POSITIVE_INFINITY };
const APP = {
  userData: 'echo ECS_CLUSTER=main >> /etc/ecs/ecs.config\necho',
  resources: {
    Provider: {
      Type: 'AWS::ECS::CapacityProvider',
      Properties: {
        Name: 'provider',
        AutoScalingGroupProvider: { AutoScalingGroupArn: { Ref: 'Group' }, ManagedScaling: { Status: 'ENABLED' } },
      },
    },
  },
};

async function start(scaling?) {
  const sandbox = await startFixture(APP, { instances: 0, scaling });
  const client = new AutoScaling(sandbox.clientConfig());
  const group = async () =>
    (await client.describeAutoScalingGroups({ AutoScalingGroupNames: ['group'] })).AutoScalingGroups[0];
  const runTask = () =>
    sandbox.ecs.runTask({
      cluster,
      taskDefinition: 'job',
      capacityProviderStrategy: [{ capacityProvider: 'provider' }],
      overrides: { containerOverrides: [{ name: 'main', memoryReservation: 100_000 }] },
    }).tasks[0].taskArn;
  return { sandbox, client, group, runTask };
}

test('stepped by hand, a group fills its minimum, grows for a task, and drains what it terminates', async () => {
  const { sandbox, client, group, runTask } = await start(STEPPED);
  const tasks = [runTask(), runTask()];
  await sandbox.autoScaling.advance(7);
  const { DesiredCapacity, Instances } = await group();
  expect([DesiredCapacity, ...tasks.map((arn) => sandbox.ecs.task(arn).lastStatus)]).toEqual([2, 'RUNNING', 'RUNNING']);

  const brief = await client.describeAutoScalingGroups({ AutoScalingGroupNames: ['group'], IncludeInstances: false });
  expect(brief.AutoScalingGroups).toMatchObject([{ DesiredCapacity: 2, Instances: [] }]);

  const { InstanceId } = Instances[0];
  const node = sandbox.instances.find(({ id }) => id === InstanceId);
  await client.terminateInstanceInAutoScalingGroup({ InstanceId, ShouldDecrementDesiredCapacity: true });
  const { AutoScalingInstances } = await client.describeAutoScalingInstances({ InstanceIds: [InstanceId, 'i-other'] });
  expect(AutoScalingInstances).toMatchObject([
    { AutoScalingGroupName, LifecycleState: 'Terminating:Wait', LaunchTemplate: { Version: '1' } },
  ]);
  expect([node.lifecycleState, node.terminated]).toEqual(['Terminated', false]);
  await node.endTask(node.tasks()[0].arn);
  await until(async () => (await group()).Instances.length === 1);
});

test('at speed, an operator resizes a group, which shrinks to its protected instance', async () => {
  const { client, group } = await start({ minuteMs: 10 });
  await client.updateAutoScalingGroup({ AutoScalingGroupName, MinSize: 3 });
  await until(async () => (await group()).Instances.length === 3);
  const { InstanceId } = (await group()).Instances[0];
  await client.setInstanceProtection({ AutoScalingGroupName, InstanceIds: [InstanceId], ProtectedFromScaleIn: true });
  await expect(client.updateAutoScalingGroup({ AutoScalingGroupName, MaxSize: 0 })).rejects.toThrow('Max bound');
  await client.updateAutoScalingGroup({ AutoScalingGroupName, MinSize: 0, MaxSize: 0 });
  await until(async () => (await group()).Instances.length === 1);
  expect(await group()).toMatchObject({ DesiredCapacity: 0, Instances: [{ InstanceId, ProtectedFromScaleIn: true }] });
});

test('with scaling off, a deletion ends unprotected instances and waits for the others', async () => {
  const { sandbox } = await start();
  const { autoScaling } = sandbox;
  const [kept, other] = [await addInstance(sandbox), await addInstance(sandbox)];
  autoScaling.member(kept.id).isProtected = true;
  expect(() => autoScaling.advance(1)).toThrow('scaling is off');
  autoScaling.beginDeletion('group');
  autoScaling.tick();
  expect([kept.terminated, other.terminated, autoScaling.groups.has('group')]).toEqual([false, true, true]);
  await kept.terminate();
  autoScaling.tick();
  expect(autoScaling.groups.has('group')).toBe(false);
});
