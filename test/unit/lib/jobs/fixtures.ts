import * as ecs from 'aws-cdk-lib/aws-ecs';
import { Size } from 'aws-cdk-lib/core';
import { JobProfile } from '../../../../lib';
import { addCapacity, resources, types } from '../fixtures';

export const gib = (amount) => Size.gibibytes(amount);

export function capacityOf({ stack, cluster }, id, type, props = {}) {
  return addCapacity(stack, cluster, { instanceTypes: types(...type.split(' ')), ...props }, id);
}

export function addJob(scope, capacities, props = {}, id = 'Score') {
  const image = ecs.ContainerImage.fromRegistry('example/score');
  return new JobProfile(scope, id, { capacities, image, memory: gib(2), ...props });
}

export const taskOf = (stack, job = 'score') =>
  resources(stack, 'AWS::ECS::TaskDefinition').find(({ Family }) => Family.startsWith(`${job}-`));

export const recordOf = (stack, job = 'score') =>
  JSON.parse(resources(stack, 'AWS::SSM::Parameter').find(({ Name }) => Name.endsWith(`/jobs/${job}`)).Value);

export const constraintsOf = (stack, job = 'score') =>
  taskOf(stack, job).PlacementConstraints?.map(({ Expression }) => Expression);
