import { InputError } from '../../model/quantities';
import type { Hardware } from '../../node/instance-types';

export interface NetworkInterface {
  readonly networkCardIndex: number;
  readonly deviceIndex: number;
  readonly interfaceType: 'interface' | 'efa' | 'efa-only';
}

/**
 * One interface on each network card, which even a card with room for only one can take. Only the primary
 * has an IP address, so an instance uses one address of its subnet and needs no routing rules.
 */
export function efaLayoutOf({ name, networkCards, efaInterfaces }: Hardware): NetworkInterface[] {
  if (networkCards === undefined || efaInterfaces === undefined) {
    throw new InputError(`efa is true, but the instanceTypeFigures of ${name} have no efaInterfaceCount; give it`);
  }
  if (efaInterfaces === 0) {
    throw new InputError(`efa is true, but ${name} has no EFA; use a type that has, often the largest of its family`);
  }
  // Where one card lacks EFA, as on p6-b300, it is the first.
  const plainCards = networkCards - efaInterfaces;
  if (plainCards !== 0 && plainCards !== 1) {
    throw new InputError(
      `efa is true, but ${name} has ${efaInterfaces} EFA interfaces on ${networkCards} network cards, and which cards take them is not known; use another type, or a NodeAgent on a group of your own`,
    );
  }
  const primary = plainCards === 1 ? 'interface' : 'efa';
  return Array.from({ length: networkCards }, (_, card) => ({
    networkCardIndex: card,
    deviceIndex: 0,
    interfaceType: card === 0 ? primary : 'efa-only',
  }));
}

/** The layout that all of `types` share, since they share a launch template. */
export function commonEfaLayout(types: readonly Hardware[]): NetworkInterface[] {
  const layouts = types.map(efaLayoutOf);
  if (new Set(layouts.map((layout) => JSON.stringify(layout))).size === 1) return layouts[0] ?? [];
  const each = types.map((type) => `${type.name} has ${type.efaInterfaces} of ${type.networkCards}`);
  throw new InputError(
    `efa is true, but instanceTypes differ in their network cards with EFA (${each.join(', ')}), and a launch template has one layout; make a capacity for each`,
  );
}
