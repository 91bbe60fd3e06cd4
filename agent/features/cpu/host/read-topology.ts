import type { IdSet } from '../../../../lib/model/cpu-set';
import type { Host } from '../../../platform/host';
import { SysfsFolder } from '../../../platform/sysfs';
import type { Core, NumaNode, PciDevice, Topology } from '../topology';

/** Cores of one design differ by a few percent in their rating, and efficiency cores by a quarter or more. */
const EFFICIENCY_BELOW = 0.85;

export function readTopology(host: Host): Topology {
  const sys = new SysfsFolder(host.path('/sys'));
  const cpuRoot = sys.folder('devices/system/cpu');
  const online = readOnline(cpuRoot);
  if (online.length === 0) throw new Error(`${cpuRoot.location} shows no CPU online; give a root that holds sys/`);
  const nodes = readNodes(sys.folder('devices/system/node'), cpuRoot, online);
  return { cores: readCores(sys, online, nodes), nodes, devices: readDevices(sys.folder('bus/pci/devices'), nodes) };
}

function readOnline(cpuRoot: SysfsFolder): number[] {
  const isOn = (cpu: number) => cpuRoot.text(`cpu${cpu}/online`) !== '0';
  const listed = cpuRoot.ids('online');
  if (listed?.length) return listed.filter(isOn);
  // Old kernels have no list, and take a CPU's topology away with it.
  const present = cpuRoot.numbered('cpu').filter(isOn);
  const described = present.filter((cpu) => cpuRoot.folder(`cpu${cpu}/topology`).exists);
  return described.length > 0 ? described : present;
}

function readNodes(nodeRoot: SysfsFolder, cpuRoot: SysfsFolder, online: IdSet): NumaNode[] {
  const found = nodeRoot.numbered('node');
  // A kernel built without NUMA has no such folder.
  const ids = found.length > 0 ? found : [0];
  const nodeOf = new Map<number, number | undefined>();
  for (const id of ids.toReversed()) {
    for (const cpu of nodeRoot.ids(`node${id}/cpulist`, `node${id}/cpumap`) ?? []) nodeOf.set(cpu, id);
  }
  for (const cpu of online.filter((each) => !nodeOf.has(each))) {
    const linked = cpuRoot.folder(`cpu${cpu}`).numbered('node');
    nodeOf.set(cpu, linked.find((id) => ids.includes(id)) ?? ids[0]);
  }

  return ids.map((id) => {
    const kib = /MemTotal:\s+(\d+)/.exec(nodeRoot.text(`node${id}/meminfo`) ?? '')?.[1];
    // The row has a column for each node that exists, however sparse their ids.
    const row = nodeRoot.text(`node${id}/distance`)?.split(/\s+/).map(Number) ?? [];
    return {
      id,
      cpus: online.filter((cpu) => nodeOf.get(cpu) === id),
      memoryMiB: kib === undefined ? undefined : Math.floor(Number(kib) / 1024),
      distances: row.length === ids.length ? Object.fromEntries(row.map((value, column) => [ids[column], value])) : {},
    };
  });
}

/** The online CPUs of each core, by the core's lowest. */
function readSiblings(cpuRoot: SysfsFolder, online: IdSet): Map<number, number[]> {
  const byKey = new Map<string, number[]>();
  for (const cpu of online) {
    const topology = cpuRoot.folder(`cpu${cpu}/topology`);
    const siblings =
      topology.ids('core_cpus_list', 'core_cpus') ?? topology.ids('thread_siblings_list', 'thread_siblings');
    let key = `cpus ${siblings?.includes(cpu) ? siblings : cpu}`;
    if (!siblings?.length && topology.number('core_id') !== undefined) {
      // A core's id is unique only within its die.
      key = `ids ${[packageKey(topology), topology.text('die_id'), topology.text('core_id')]}`;
    }
    byKey.set(key, [...(byKey.get(key) ?? []), cpu]);
  }
  return new Map([...byKey.values()].map((cpus) => [Math.min(...cpus), cpus]));
}

/** The package's id, or where the firmware gives none, a text that its CPUs have in common. */
function packageKey(topology: SysfsFolder): number | string {
  return (
    topology.number('physical_package_id') ??
    String(topology.ids('package_cpus_list', 'package_cpus') ?? topology.ids('core_siblings_list', 'core_siblings'))
  );
}

function readPackages(cpuRoot: SysfsFolder, coreIds: IdSet): number[] {
  const keys = coreIds.map((id) => packageKey(cpuRoot.folder(`cpu${id}/topology`)));
  const unnumbered = [...new Set(keys.filter((key) => typeof key === 'string'))];
  const firstUnused = Math.max(-1, ...keys.filter((key) => typeof key === 'number')) + 1;
  return keys.map((key) => (typeof key === 'number' ? key : firstUnused + unnumbered.indexOf(key)));
}

/** Each cache is known by the lowest CPU that shares it. Cores with no cache files count as sharing one. */
function readCaches(caches: SysfsFolder): Pick<Core, 'cache' | 'cluster'> {
  const byLevel: (number | undefined)[] = [];
  for (const index of caches.numbered('index')) {
    const cache = caches.folder(`index${index}`);
    const level = cache.number('level') ?? 0;
    if (level >= 2) byLevel[level] = cache.ids('shared_cpu_list', 'shared_cpu_map')?.[0];
  }
  return { cache: byLevel[3] ?? byLevel[2] ?? -1, cluster: byLevel[2] ?? -1 };
}

/** From the first source that tells the cores apart: Intel's own list, the scheduler's rating, the top frequency. */
function readEfficiencyCores(sys: SysfsFolder, coreIds: IdSet): IdSet {
  const atoms = sys.ids('devices/cpu_atom/cpus');
  if (atoms?.length) return [...atoms, ...(sys.ids('devices/cpu_lowpower/cpus') ?? [])];
  for (const file of ['cpu_capacity', 'cpufreq/cpuinfo_max_freq']) {
    const ratings = coreIds.map((id) => sys.number(`devices/system/cpu/cpu${id}/${file}`));
    const best = Math.max(...ratings.map((rating) => rating ?? 0));
    const slow = coreIds.filter((_, index) => (ratings[index] ?? best) < best * EFFICIENCY_BELOW);
    if (slow.length > 0) return slow;
  }
  return [];
}

function readCores(sys: SysfsFolder, online: IdSet, nodes: readonly NumaNode[]): Core[] {
  const cpuRoot = sys.folder('devices/system/cpu');
  const siblings = readSiblings(cpuRoot, online);
  const coreIds = [...siblings.keys()];
  const packages = readPackages(cpuRoot, coreIds);
  const efficiency = new Set(readEfficiencyCores(sys, coreIds));
  const isolated = new Set(cpuRoot.ids('isolated'));
  return [...siblings].map(([id, cpus], index) => ({
    id,
    cpus,
    package: packages[index] ?? 0,
    node: nodes.find((node) => node.cpus.includes(id))?.id ?? 0,
    ...readCaches(cpuRoot.folder(`cpu${id}/cache`)),
    kind: efficiency.has(id) ? 'efficiency' : 'performance',
    isolated: cpus.some((cpu) => isolated.has(cpu)),
  }));
}

function readDevices(pciRoot: SysfsFolder, nodes: readonly NumaNode[]): PciDevice[] {
  return pciRoot.entries().map((address) => {
    const folder = pciRoot.folder(address);
    const hex = (name: string) => (folder.text(name) ?? '').toLowerCase().replace(/^0x/, '');
    return {
      address,
      vendor: hex('vendor'),
      device: hex('device'),
      deviceClass: hex('class'),
      nodes: localNodes(folder, nodes),
    };
  });
}

function localNodes(device: SysfsFolder, nodes: readonly NumaNode[]): number[] {
  const withCpus = nodes.filter(({ cpus }) => cpus.length > 0);
  if (withCpus.length === 1) return withCpus.map(({ id }) => id);
  const stated = device.number('numa_node');
  if (withCpus.some(({ id }) => id === stated)) return withCpus.map(({ id }) => id).filter((id) => id === stated);

  const localCpus = new Set(device.ids('local_cpulist', 'local_cpus'));
  const local = withCpus.filter(({ cpus }) => cpus.some((cpu) => localCpus.has(cpu))).map(({ id }) => id);
  // The kernel calls every CPU local to a device that it cannot place.
  if (local.length > 0 && local.length < withCpus.length) return local;

  // The device may be on a node that is only memory.
  const { distances = {} } = nodes.find(({ id }) => id === stated) ?? {};
  const least = Math.min(...withCpus.map(({ id }) => distances[id] ?? Number.POSITIVE_INFINITY));
  return withCpus.map(({ id }) => id).filter((id) => distances[id] === least);
}
