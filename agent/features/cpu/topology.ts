import { type IdSet, idSet } from '../../../lib/model/cpu-set';
import type { CoreKind } from '../../../lib/model/features/cpu/spec';
import { InputError, quote } from '../../../lib/model/quantities';

/** A physical core with at least one CPU online. Its lowest CPU identifies it: the kernel's core ids repeat. */
export interface Core {
  readonly id: number;
  readonly cpus: IdSet;
  readonly package: number;
  readonly node: number;
  /** Equal for cores that share their last-level cache. */
  readonly cache: number;
  /** Equal for cores that share their level 2 cache. */
  readonly cluster: number;
  readonly kind: CoreKind;
  /** The kernel balances no load onto it (`isolcpus`). */
  readonly isolated: boolean;
}

export interface NumaNode {
  readonly id: number;
  /** Empty for a node that is only memory. */
  readonly cpus: IdSet;
  readonly memoryMiB?: number;
  /** By node id, in the firmware's units: 10 is local. */
  readonly distances: Readonly<Record<number, number>>;
}

export interface PciDevice {
  readonly address: string;
  /** These three are lower-case hexadecimal without `0x`. */
  readonly vendor: string;
  readonly device: string;
  readonly deviceClass: string;
  /** The nodes whose CPUs are local to it. Empty where the firmware does not say. */
  readonly nodes: IdSet;
}

export interface Topology {
  /** By ascending id. */
  readonly cores: readonly Core[];
  readonly nodes: readonly NumaNode[];
  readonly devices: readonly PciDevice[];
}

export function cpusOf(cores: readonly Core[]): number[] {
  return idSet(cores.flatMap(({ cpus }) => cpus));
}

export function nodesOf(cores: readonly Core[]): number[] {
  return idSet(cores.map(({ node }) => node));
}

export function cpuCount(cores: readonly Core[]): number {
  return cores.reduce((total, { cpus }) => total + cpus.length, 0);
}

/** Whether a core has any of `cpus`. This is how a list is widened to whole cores. */
export function touches(cpus: Iterable<number>): (core: Core) => boolean {
  const set = new Set(cpus);
  return (core) => core.cpus.some((cpu) => set.has(cpu));
}

export function groupCores(cores: readonly Core[], key: 'node' | 'package' | 'cache' | 'cluster'): Core[][] {
  const groups = new Map<number, Core[]>();
  for (const core of cores) {
    const group = groups.get(core[key]);
    if (group) group.push(core);
    else groups.set(core[key], [core]);
  }
  return [...groups.values()];
}

/** Where the firmware gives no table, the figures that Linux assumes. */
export function distance(nodes: readonly NumaNode[], from: number, to: number): number {
  return nodes.find(({ id }) => id === from)?.distances[to] ?? (from === to ? 10 : 20);
}

/** The nodes that `cores` allocate from first: their own, or the nearest with memory. */
export function memoryNodesOf({ nodes }: Topology, cores: readonly Core[]): number[] {
  const withMemory = nodes.filter(({ memoryMiB }) => memoryMiB !== 0).map(({ id }) => id);
  const nearest = (from: number) => withMemory.toSorted((a, b) => distance(nodes, from, a) - distance(nodes, from, b));
  return idSet(nodesOf(cores).map((node) => (withMemory.includes(node) ? node : (nearest(node)[0] ?? node))));
}

export function isGpu({ vendor, deviceClass }: PciDevice): boolean {
  return vendor === '10de' && deviceClass.startsWith('03');
}

export function isEfa({ vendor, device }: PciDevice): boolean {
  return vendor === '1d0f' && device.startsWith('efa');
}

/** The address as sysfs spells it. `lspci` leaves the domain out, and `nvidia-smi` prints eight upper-case digits. */
export function parsePciAddress(text: string): string {
  const [, domain = '0', bus, slot = '', func] =
    /^(?:([0-9a-f]{1,8}):)?([0-9a-f]{1,2}):([0-9a-f]{1,2})\.([0-7])$/.exec(text.trim().toLowerCase()) ?? [];
  if (bus === undefined) throw new InputError(`${quote(text)} is not a PCI address; write it like 0000:10:1c.0`);
  return `${domain.replace(/^0+/, '').padStart(4, '0')}:${bus.padStart(2, '0')}:${slot.padStart(2, '0')}.${func}`;
}
