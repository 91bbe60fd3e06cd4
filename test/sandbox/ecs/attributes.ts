import type { Attribute } from '@aws-sdk/client-ecs';
import { ApiError } from '../api';
import { type ContainerInstance, invalid } from './state';

/* Rules from the SDK's `Attribute` and `PutAttributesRequest`. */

export const MAX_ATTRIBUTES = 10;

/** `current` with `added`, or an error if ECS would refuse them. */
export function withAttributes(current: ContainerInstance['attributes'], added: Attribute[]) {
  for (const { name = '', value } of added) {
    if (!/^[\w./\\-]{1,128}$/.test(name)) throw invalid(`Invalid attribute name: "${name}".`);
    if (value !== undefined && !/^(?! )[\w.@/\\: -]{1,128}(?<! )$/.test(value)) {
      throw invalid(`Invalid value for attribute ${name}: "${value}".`);
    }
  }
  const merged = { ...current, ...Object.fromEntries(added.map(({ name, value }) => [name, value])) };
  if (Object.keys(merged).length > MAX_ATTRIBUTES) {
    throw new ApiError('AttributeLimitExceededException', `An instance can have ${MAX_ATTRIBUTES} custom attributes.`);
  }
  return merged;
}

export function allAttributes(instance: ContainerInstance): Attribute[] {
  return Object.entries({ ...instance.builtInAttributes, ...instance.attributes }).map(([name, value]) => ({
    name,
    value,
  }));
}

/** None if the instance lacks it. An attribute may have a name and no value. */
export function valuesOfAttribute(instance: ContainerInstance, name: string): (string | undefined)[] {
  if (Object.hasOwn(instance.attributes, name)) return [instance.attributes[name]];
  return Object.hasOwn(instance.builtInAttributes, name) ? [instance.builtInAttributes[name]] : [];
}
