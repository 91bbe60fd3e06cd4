import { isDeepStrictEqual } from 'node:util';
import type { Lack, LaunchSpec } from '../../../lib/model/convergence';
import { MAX_ATTRIBUTES } from '../../../lib/model/names';
import type { CoreSpec } from '../../../lib/model/spec';
import type { Module } from '../modules/module';
import { attributesChangedBy, countAttributes } from './attributes';
import type { Followed } from './followed';

/* Which parts of a later spec a running node takes, and what it lacks for good. */

export const APPLIED_VERSION = 1;

export interface Machine {
  readonly image?: string;
  readonly instanceType?: string;
  /** The names of the attributes that it registered with, the user's among them. */
  readonly attributes?: readonly string[];
}

/**
 * The newest spec that has reached the node. It has a file of its own, so that an agent that knows nothing of it
 * goes on registering the instance at the size that it was launched with.
 */
export interface Applied<Spec extends CoreSpec = CoreSpec> {
  readonly version: typeof APPLIED_VERSION;
  readonly spec: Spec;
  /** What the node worked to until then. */
  readonly before?: Spec;
  readonly machine: Machine;
  /** For a node whose own spec has no launch settings: those of the first spec that reached it. */
  readonly adopted?: LaunchSpec;
  /** The attributes that any deploy so far has changed or removed. The node leaves the rest as ECS has them. */
  readonly changedAttributes?: readonly string[];
}

/** The fields that are not a spec, which `npm run api:check` holds to what releases wrote. */
export type AppliedFields = Omit<Applied, 'spec' | 'before'>;

export function onlyAtLaunch(code: string, what: string): Lack {
  return { code, kind: 'fixed', message: `${what}, which only a new instance gets` };
}

export function follow(launched: CoreSpec, applied: Applied | undefined, modules: readonly Module[]): Followed {
  if (!applied) return { spec: launched, launched, fixedLacks: [] };
  const { spec: wanted, before = launched, machine, changedAttributes = [] } = applied;
  const heldBack = modules.flatMap((module) => module.follow?.(launched, wanted, before) ?? []);
  const kept = new Set(heldBack.flatMap(({ keptReservations = [] }) => keptReservations));
  const reservations = [
    ...wanted.reservations.filter(({ name }) => !kept.has(name)),
    ...before.reservations.filter(({ name }) => kept.has(name)),
  ];
  // ECS knows the instance by these, and the DAEMON service and the running placeholders are bound to them.
  const { region, cluster, capacity, placeholder } = launched;
  const spec: CoreSpec = Object.assign(
    { ...wanted, region, cluster, capacity, placeholder, reservations },
    ...heldBack.map(({ part }) => part),
  );
  const fixedLacks = [...launchLacks(launched, applied), ...heldBack.flatMap(({ lacks }) => lacks)];

  const attributes = countAttributes(machine.attributes ?? [], { spec, changedAttributes });
  if (attributes <= MAX_ATTRIBUTES) return { spec, launched, fixedLacks, changedAttributes };
  // ECS would refuse every attribute from then on, `hpc.state` too.
  const message =
    `with those that it was launched with, the stack's spec would need ${attributes} attributes and ECS allows ` +
    `${MAX_ATTRIBUTES}, so the node keeps the spec that it had`;
  return {
    spec: { ...before, stack: wanted.stack, leaving: wanted.leaving, logGroup: wanted.logGroup },
    launched,
    fixedLacks: [{ code: 'attributes', kind: 'fixed', message }, ...fixedLacks],
    changedAttributes,
  };
}

/**
 * The record of a spec that has just reached the node.
 * @param ownAttributes what the `attributes` prop gave the instance at its launch, which an older spec does not say
 */
export function nextApplied(
  now: Followed,
  last: Applied | undefined,
  spec: CoreSpec,
  machine: Machine,
  ownAttributes?: CoreSpec['attributes'],
): Applied {
  const adopted = now.launched.stack ? undefined : (last?.adopted ?? spec.stack?.launch);
  const before = last ? now.spec : { attributes: ownAttributes, ...now.spec };
  const changedAttributes = [...new Set([...(last?.changedAttributes ?? []), ...attributesChangedBy(before, spec)])];
  return { ...last, version: APPLIED_VERSION, spec, before, machine, adopted, changedAttributes };
}

function launchLacks(launched: CoreSpec, { spec: wanted, machine, adopted }: Applied): Lack[] {
  const has = launched.stack?.launch ?? adopted ?? {};
  const wants = wanted.stack?.launch ?? {};
  // An image may be named by a parameter that EC2 resolves, and then only the names can be compared.
  const image = (wants.image?.startsWith('ami-') && machine.image) || has.image;
  const { instanceType } = machine;
  // A group of the user's own may launch what the stack's settings do not say, and would only do so again.
  const isLaunchedSo = isDeepStrictEqual(launched.stack?.launch, wants);
  // What either side does not know is no reason to replace a node.
  const differ = (a: unknown, b: unknown) => a !== undefined && b !== undefined && a !== b;
  const changes = {
    image: !isLaunchedSo && differ(image, wants.image) && `the stack has the image ${wants.image} in place of ${image}`,
    'instance-type':
      !isLaunchedSo &&
      instanceType &&
      wants.instanceTypes?.includes(instanceType) === false &&
      `the stack has other instance types than ${instanceType}`,
    'user-data': differ(has.userData, wants.userData) && 'the stack has other user data or ECS settings',
    'launch-settings': differ(has.settings, wants.settings) && 'the stack has other launch settings',
    'placeholder-image':
      launched.placeholder.image !== wanted.placeholder.image && 'the stack has another placeholder image',
  };
  return Object.entries(changes).flatMap(([code, what]) => (what ? [onlyAtLaunch(code, what)] : []));
}
