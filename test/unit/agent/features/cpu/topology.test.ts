import { memoryNodesOf, parsePciAddress } from '../../../../../agent/features/cpu/topology';
import { CPU, NODE, pci, server, topologyOf } from './sysfs';

/** One file of each CPU, by the CPU's id. */
const each = (file: string, values: object) =>
  Object.fromEntries(Object.entries(values).map(([cpu, value]) => [`${CPU}/cpu${cpu}/${file}`, value]));
const siblingsOf = (files) => topologyOf(files).cores.map(({ cpus }) => cpus);

test.each([
  ['core_cpus_list', ['0,2', '1,3']],
  ['thread_siblings_list', ['0,2\n\0', '1,3\n\0']],
  ['core_cpus', ['5', 'A']],
  ['thread_siblings', ['00000000,00000005', '00000000,0000000a']],
])('siblings are read from %s', (file, [even, odd]) => {
  expect(siblingsOf(each(`topology/${file}`, [even, odd, even, odd])).map(String)).toEqual(['0,2', '1,3']);
});

test('without sibling files, a core id counts only within its package and die', () => {
  const files = {
    ...each('topology/core_id', [0, 0, 0, 0]),
    ...each('topology/physical_package_id', [0, 0, 0, 7]),
    ...each('topology/die_id', [0, 0, 1, 0]),
  };
  expect(siblingsOf(files)).toEqual([[0, 1], [2], [3]]);
});

test('packages with the id -1 are told apart by their CPUs', () => {
  const { cores } = topologyOf({
    ...each('topology/physical_package_id', [-1, -1, -1]),
    ...each('topology/core_siblings', ['3', '3', '4']),
  });
  expect(cores.map((core) => core.package)).toEqual([0, 0, 1]);
});

test.each([
  ['the list', { [`${CPU}/online`]: '0,4094' }],
  ['their own files', each('online', { 1: 0, 4094: 1, 4095: 0 })],
])('CPUs that %s show offline are in no core and no node', (_, offline) => {
  const { cores, nodes } = topologyOf({
    ...each('topology/thread_siblings_list', { 0: '0-1', 1: '0-1', 4094: '4094-4095', 4095: '4094-4095' }),
    [`${NODE}/node0/cpulist`]: '0-4095',
    ...offline,
  });
  expect(cores.map(({ cpus }) => cpus)).toEqual([[0], [4094]]);
  expect(nodes[0].cpus).toEqual([0, 4094]);
});

test('a bare list of CPUs is one node of single-threaded cores', () => {
  expect(topologyOf({ [`${CPU}/online`]: '0-1', [`${CPU}/isolated`]: '(null)' })).toMatchObject({
    cores: [0, 1].map((id) => ({ cpus: [id], node: 0, package: 0, kind: 'performance', isolated: false })),
    nodes: [{ id: 0, cpus: [0, 1] }],
    devices: [],
  });
});

test('a root without CPUs is refused', () => {
  expect(() => topologyOf({})).toThrow(/system\/cpu shows no CPU online/);
});

describe('with sparse nodes, one without memory and one without CPUs', () => {
  const node = (id, cpumap, kib, distance) => ({
    [`${NODE}/node${id}/cpumap`]: cpumap,
    [`${NODE}/node${id}/meminfo`]: `Node ${id} MemTotal: ${kib} kB`,
    [`${NODE}/node${id}/distance`]: distance,
  });
  const topology = topologyOf({
    [`${CPU}/online`]: '0-1',
    ...node(0, '1', 4096, '10 40 80'),
    ...node(8, '2', 0, '40 10 20'),
    ...node(250, '0', 4096, '80 20 10'),
    ...pci('0000:00:01.0', 250),
  });

  test('all are listed', () => {
    expect(topology.nodes.map(({ id, cpus }) => `${id}:${cpus}`)).toEqual(['0:0', '8:1', '250:']);
  });

  test('memory comes from the nearest node that has some', () => {
    expect(topology.cores.map((core) => memoryNodesOf(topology, [core]))).toEqual([[0], [250]]);
  });

  test('a device is local to the nearest node that has CPUs', () => {
    expect(topology.devices[0].nodes).toEqual([8]);
  });
});

test('a device with numa_node -1 is placed by its local CPUs, unless those are all of them', () => {
  const { devices } = topologyOf({
    ...server(),
    ...pci('0000:00:01.0', -1),
    'sys/bus/pci/devices/0000:00:01.0/local_cpulist': '0-15',
    ...pci('10000:00:02.0', -1),
    'sys/bus/pci/devices/10000:00:02.0/local_cpus': 'f0f0',
  });
  expect(devices.map(({ nodes }) => nodes)).toEqual([[], [1]]);
});

test.each([
  ['cpu_atom', { 'sys/devices/cpu_atom/cpus': '2' }],
  ['capacity', each('cpu_capacity', [1024, 997, 718])],
  [
    'frequency',
    { ...each('cpu_capacity', [1024, 1024, 1024]), ...each('cpufreq/cpuinfo_max_freq', [5200, 5000, 3900]) },
  ],
])('efficiency cores are known by %s', (_, files) => {
  const { cores } = topologyOf({ [`${CPU}/online`]: '0-2', ...files });
  expect(cores.map(({ kind }) => kind)).toEqual(['performance', 'performance', 'efficiency']);
});

test.each([
  ['10:1c.0', '0000:10:1c.0'],
  ['00000000:A0:1D.0', '0000:a0:1d.0'],
  ['0:3:0.1', '0000:03:00.1'],
  ['10000:00:04.0', '10000:00:04.0'],
])('the PCI address %s is %s', (typed, address) => {
  expect(parsePciAddress(typed)).toBe(address);
});
