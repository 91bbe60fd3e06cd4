import { DescribeContainerInstancesCommand, type ECSClient } from '@aws-sdk/client-ecs';

/** The number of GPUs that ECS schedules on the instance. Throws while ECS's reads do not show it yet. */
export async function countRegisteredGpus(
  client: Pick<ECSClient, 'send'>,
  cluster: string,
  containerInstance: string,
): Promise<number> {
  const { containerInstances, failures } = await client.send(
    new DescribeContainerInstancesCommand({ cluster, containerInstances: [containerInstance] }),
  );
  const resources = containerInstances?.[0]?.registeredResources;
  if (!resources?.length) throw new Error(`ECS answered ${failures?.[0]?.reason ?? 'with no resources'}`);
  return resources.find(({ name }) => name === 'GPU')?.stringSetValue?.length ?? 0;
}
