import { formatIdList, type IdSet, idSet, parseIdList } from '../../../lib/model/cpu-set';
import type { CpuClassSpec, NearSpec } from '../../../lib/model/features/cpu/spec';
import type { Preference } from './allocator';
import { isEfa, type PciDevice, type Topology, touches } from './topology';

/** What `near` can refer to, as one container sees it. */
export interface Surroundings {
  /** The PCI address of each GPU that ECS gave the container, where the driver has told it. */
  readonly gpus: readonly (string | undefined)[];
  nodesOfPool(name: string): IdSet;
  nodesOfClass(name: string): IdSet;
}

/** Holds for no core, so it changes nothing and is always reported. */
function impossible(reason: string): Preference {
  return { holdsFor: () => false, otherwise: reason };
}

function nearNodes(what: string, nodes: IdSet): Preference {
  return {
    holdsFor: ({ node }) => nodes.includes(node),
    otherwise: `not all of its CPUs are near ${what} (NUMA node ${formatIdList(nodes)})`,
    nodes,
  };
}

function nearDevices(what: string, devices: readonly PciDevice[]): Preference {
  if (devices.length === 0) return impossible(`cannot find ${what} on this machine`);
  const nodes = idSet(devices.flatMap((device) => device.nodes));
  return nodes.length > 0 ? nearNodes(what, nodes) : impossible(`the firmware gives no NUMA node for ${what}`);
}

export function nearAddress({ devices }: Topology, address: string): Preference {
  return nearDevices(
    `the PCI device ${address}`,
    devices.filter((device) => device.address === address),
  );
}

function near(target: NearSpec, { devices, nodes }: Topology, surroundings: Surroundings): Preference {
  switch (target.kind) {
    case 'gpu':
      if (surroundings.gpus.length === 0) return impossible('ECS gave it no GPU to be near');
      return nearDevices(
        'its GPU',
        devices.filter(({ address }) => surroundings.gpus.includes(address)),
      );
    case 'efa':
      return nearDevices('an EFA device', devices.filter(isEfa));
    case 'pci': {
      const { vendor, deviceClass = '' } = target;
      const matching = devices.filter((each) => each.vendor === vendor && each.deviceClass.startsWith(deviceClass));
      return nearDevices(`a PCI device of vendor ${vendor}${deviceClass && ` and class ${deviceClass}`}`, matching);
    }
    case 'pool': {
      const bound = nodes.length === 1 ? nodes.map(({ id }) => id) : surroundings.nodesOfPool(target.name);
      const what = `the pool ${target.name}`;
      return bound.length > 0 ? nearNodes(what, bound) : impossible(`${what} is not bound to a NUMA node here`);
    }
    case 'class': {
      const held = surroundings.nodesOfClass(target.name);
      const what = `the class ${target.name}`;
      return held.length > 0 ? nearNodes(what, held) : impossible(`no container of ${what} held CPUs to be near`);
    }
  }
}

/** Keeps a container off the cores that are meant for others, unless it asked for them. */
export function keepingOff(
  listed: IdSet,
  own: { readonly cpus?: IdSet; readonly isolated?: boolean } = {},
): Preference[] {
  const [isListed, isOwn] = [touches(listed), touches(own.cpus ?? [])];
  const offIsolated: Preference = {
    holdsFor: (core) => !core.isolated || isOwn(core),
    otherwise: 'too few other CPUs were free, so it has isolated ones, on which the kernel balances no load',
  };
  const offListed: Preference = { holdsFor: (core) => !isListed(core) || isOwn(core) };
  return [...(own.isolated ? [] : [offIsolated]), ...(listed.length > 0 ? [offListed] : [])];
}

/**
 * What a class wants, the most important first.
 *
 * @param listed every CPU that some class names in `preferCpus`
 */
export function preferencesOf(
  cpuClass: CpuClassSpec,
  listed: IdSet,
  topology: Topology,
  surroundings: Surroundings,
): Preference[] {
  const { preferIsolated, preferCpus, preferKind } = cpuClass;
  const own = parseIdList(preferCpus ?? '');
  const wanted: Preference[] = [];
  if (preferIsolated)
    wanted.push({ holdsFor: ({ isolated }) => isolated, otherwise: 'too few isolated CPUs were free' });
  if (preferCpus) {
    wanted.push({ holdsFor: touches(own), otherwise: 'not all of its CPUs are from preferCpus' });
  }
  wanted.push(...keepingOff(listed, { cpus: own, isolated: preferIsolated }));
  wanted.push(...(cpuClass.near ?? []).map((target) => near(target, topology, surroundings)));
  if (preferKind) {
    wanted.push({ holdsFor: ({ kind }) => kind === preferKind, otherwise: `too few ${preferKind} cores were free` });
  }
  // Last, prefer cores with all of their CPUs in the list, so that the fewest unlisted CPUs are taken.
  if (preferCpus) wanted.push({ holdsFor: ({ cpus }) => cpus.every((cpu) => own.includes(cpu)) });
  return wanted;
}
