import { agentAttributeNames } from '../../../lib/model/catalog';
import { ATTRIBUTES } from '../../../lib/model/names';
import type { CoreSpec } from '../../../lib/model/spec';
import type { Followed } from './followed';

/* ECS takes an instance's attributes from its settings only once, so the node itself makes a deploy's changes to them. */

type Deployed = Pick<Followed, 'spec' | 'changedAttributes'>;

/** The user's attributes that differ, and those of the features that `spec` no longer has. */
export function attributesChangedBy(before: CoreSpec, spec: CoreSpec): string[] {
  const had = new Map(Object.entries(before.attributes ?? {}));
  const has = new Map(Object.entries(spec.attributes ?? {}));
  const own = [...had.keys(), ...has.keys()].filter((name) => had.get(name) !== has.get(name));
  // A DAEMON placeholder stays with the node for as long as this does.
  const kept = [...agentAttributeNames(spec), ATTRIBUTES.standing];
  return [...own, ...agentAttributeNames(before).filter((name) => !kept.includes(name))];
}

/** The user's attributes that the node must put. */
export function deployedAttributes({ spec, changedAttributes = [] }: Deployed): Record<string, string> {
  return Object.fromEntries(Object.entries(spec.attributes ?? {}).filter(([name]) => changedAttributes.includes(name)));
}

/** Those that ECS may have from an earlier spec. The optional ones make way when a deploy needs their places. */
export function staleAttributes({ changedAttributes }: Deployed, published: Record<string, string>): string[] {
  if (!changedAttributes) return [];
  return [...changedAttributes, ATTRIBUTES.leaving, ATTRIBUTES.stack].filter((name) => !Object.hasOwn(published, name));
}

/** How many the node needs, without the optional ones. */
export function countAttributes(registered: readonly string[], deployed: Deployed): number {
  const { spec, changedAttributes = [] } = deployed;
  const unchanged = registered.filter((name) => !changedAttributes.includes(name));
  return new Set([...unchanged, ...Object.keys(deployedAttributes(deployed)), ...agentAttributeNames(spec)]).size;
}
