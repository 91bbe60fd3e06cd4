import { lastSegment } from '../account';
import type { Cloud } from '../cloud';
import type { Handlers } from './handler';

/** Maps whose keys are the user's own. */
const FREE_FORM = ['DockerLabels', 'Options', 'DriverOpts', 'Labels'];

/** ECS's API spells CloudFormation's properties with a small first letter. */
function toApiCase(value) {
  if (Array.isArray(value)) return value.map(toApiCase);
  if (typeof value !== 'object') return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, member]) => [
      key[0].toLowerCase() + key.slice(1),
      FREE_FORM.includes(key) ? member : toApiCase(member),
    ]),
  );
}

export function ecsHandlers(cloud: Cloud): Handlers {
  const { ecs, autoScaling } = cloud;
  const providersByCluster = new Map<string, string[]>();
  const associate = (cluster: string, providers: string[], defaultStrategy: object[]) => {
    ecs.createCluster(cluster, toApiCase(defaultStrategy));
    for (const name of providersByCluster.get(cluster) ?? []) ecs.removeCapacityProvider(name);
    for (const name of providers) ecs.putCapacityProvider(name);
    providersByCluster.set(cluster, providers);
  };
  return {
    'AWS::ECS::Cluster': ({ ClusterName, DefaultCapacityProviderStrategy = [] }, { generatedName }) => {
      const ref = ClusterName ?? generatedName;
      ecs.createCluster(ref, toApiCase(DefaultCapacityProviderStrategy));
      return { ref };
    },
    'AWS::ECS::CapacityProvider': ({ Name, AutoScalingGroupProvider }, { generatedName }) => {
      const ref = Name ?? generatedName;
      autoScaling.capacityProviders.set(lastSegment(AutoScalingGroupProvider?.AutoScalingGroupArn ?? ''), ref);
      ecs.providerSettings.set(ref, toApiCase(AutoScalingGroupProvider ?? {}));
      return { ref, remove: () => ecs.providerSettings.delete(ref) };
    },
    'AWS::ECS::ClusterCapacityProviderAssociations': (properties) => {
      const { Cluster, CapacityProviders = [], DefaultCapacityProviderStrategy = [] } = properties;
      const ref = lastSegment(Cluster);
      associate(ref, CapacityProviders, DefaultCapacityProviderStrategy);
      return { ref, remove: () => associate(ref, [], []) };
    },
    'AWS::ECS::TaskDefinition': (properties, { generatedName }) => {
      const ref = ecs.definitions.register({ family: generatedName, ...toApiCase(properties) }).taskDefinitionArn;
      return { ref, attributes: { TaskDefinitionArn: ref }, remove: () => ecs.definitions.deregister(ref) };
    },
    'AWS::ECS::Service': serviceHandler(cloud),
  };
}

function serviceHandler({ ecs, account, autoScaling, instances }: Cloud): Handlers[string] {
  return (properties, { generatedName }) => {
    const { serviceName = generatedName, cluster: reference = 'default', ...service } = toApiCase(properties);
    const { taskDefinition, schedulingStrategy, desiredCount, placementConstraints } = service;
    const { launchType, capacityProviderStrategy, deploymentConfiguration } = service;
    const cluster = lastSegment(reference);
    ecs.putService({
      ...{ cluster, serviceName, taskDefinition, schedulingStrategy, desiredCount, placementConstraints },
      ...{ launchType, capacityProviderStrategy, deploymentConfiguration },
    });

    const providers = (capacityProviderStrategy ?? []).map(({ capacityProvider }) => capacityProvider);
    const isOnFargate = [launchType, ...providers].some((it) => it?.startsWith('FARGATE'));
    const hasHosts = autoScaling.isOn || instances.some(({ id }) => ecs.instanceOf(id)?.cluster === cluster);
    const unsteady = () => {
      const { state, failedStarts } = ecs.rolloutOf(cluster, serviceName);
      if (state === 'FAILED') throw new Error('ECS Deployment Circuit Breaker was triggered');
      return state === 'COMPLETED' ? undefined : `its deployment is in progress, after ${failedStarts} failed starts`;
    };
    const lingering = () => {
      const tasks = instances.flatMap((instance) => instance.tasks());
      const task = tasks.find((it) => it.cluster === cluster && it.service === serviceName);
      return task && `its task ${task.id} has not stopped`;
    };
    const ref = account.arn('ecs', `service/${cluster}/${serviceName}`);
    return {
      ref,
      attributes: { Name: serviceName, ServiceArn: ref },
      // Where the sandbox has nothing to run tasks on, the wait would never end.
      ready: hasHosts && !isOnFargate ? { obstacle: unsteady } : undefined,
      remove: () => ecs.deleteService(cluster, serviceName),
      gone: { obstacle: lingering },
    };
  };
}
