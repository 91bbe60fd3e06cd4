import { FEATURE_MODELS } from './features';
import { ATTRIBUTES } from './names';
import { CORE_OMISSIONS, type CoreStatus } from './protocol';
import { type CoreSpec, fixedAttributes } from './spec';
import { CORE_VERBS } from './verbs/core';
import type { Verb } from './verbs/verb';

/* What the core and all the features come to together. */

export const ALL_VERBS: readonly Verb[] = [...CORE_VERBS, ...FEATURE_MODELS.flatMap(({ verbs = [] }) => verbs)];

export const verbNamed = (name: string) => ALL_VERBS.find((verb) => verb.name === name);

/** Every attribute that a node of this spec has from us. They count towards ECS's ten. */
export function agentAttributeNames(spec: CoreSpec): string[] {
  return [
    ...Object.keys(fixedAttributes(spec)),
    ATTRIBUTES.state,
    ATTRIBUTES.reservedMemory,
    ATTRIBUTES.reservedCpu,
    ...FEATURE_MODELS.flatMap((feature) => feature.attributeNames?.(spec) ?? []),
  ];
}

export function omissionSentences({ omitted = [] }: CoreStatus): string[] {
  const words = Object.assign({}, CORE_OMISSIONS, ...FEATURE_MODELS.map(({ omissions }) => omissions));
  const parts = omitted.map(({ part, count }) => `${words[part] ?? part} (${count})`);
  return parts.length > 0 ? [`Left out to fit Run Command's output: ${parts.join(', ')}.`] : [];
}
