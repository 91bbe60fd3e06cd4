import type * as ecs from 'aws-cdk-lib/aws-ecs';
import { Stack, Token } from 'aws-cdk-lib/core';
import type { Construct } from 'constructs';
import { InputError, quote } from '../model/quantities';
import { checkWholeNumber } from '../private/validation';

const PROP = 'defaultCapacityProviderStrategy';

/** ECS's rules for any strategy. */
export function checkStrategy(strategy: readonly ecs.CapacityProviderStrategy[]): void {
  for (const [index, { weight = 0, base = 0 }] of strategy.entries()) {
    checkWholeNumber(`${PROP}[${index}].weight`, weight, 0, 1000);
    checkWholeNumber(`${PROP}[${index}].base`, base, 0, 100_000);
  }
  if (strategy.filter(({ base }) => base && !Token.isUnresolved(base)).length > 1) {
    throw new InputError(`${PROP} gives several providers a base, and ECS allows one; remove the others`);
  }
  if (strategy.length > 1 && strategy.every(({ weight }) => !weight)) {
    throw new InputError(`${PROP} has no weight above 0, so ECS would start no task by it; give a provider weight: 1`);
  }
  const isFargate = strategy
    .filter(({ capacityProvider }) => !Token.isUnresolved(capacityProvider))
    .map(({ capacityProvider }) => /^FARGATE(_SPOT)?$/.test(capacityProvider));
  if (isFargate.includes(true) && isFargate.includes(false)) {
    throw new InputError(`${PROP} mixes Fargate with other providers, which ECS refuses; keep one kind`);
  }
}

/** @param strategies those that the capacities of one stack give for one cluster */
export function strategyProblems(
  scope: Construct,
  strategies: readonly ecs.CapacityProviderStrategy[][],
  providers: readonly string[],
): string[] {
  const resolved = (value: unknown) => JSON.stringify(Stack.of(scope).resolve(value));
  const distinct = new Set(
    strategies.map((strategy) =>
      resolved(strategy.map(({ capacityProvider, weight = 0, base = 0 }) => [capacityProvider, weight, base])),
    ),
  );
  if (distinct.size > 1) return [`capacities of this stack differ in ${PROP}, and a cluster has one; set it on one`];
  const listed = providers.map(resolved);
  return (strategies[0] ?? [])
    .filter(({ capacityProvider }) => !listed.includes(resolved(capacityProvider)))
    .map(({ capacityProvider: name }) => {
      const shown = Token.isUnresolved(name) ? resolved(name) : quote(name);
      return `${PROP} names ${shown}, which is not among the cluster's providers; add it to otherCapacityProviderNames`;
    });
}
