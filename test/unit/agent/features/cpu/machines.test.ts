import { cpuCount, cpusOf } from '../../../../../agent/features/cpu/topology';
import { formatIdList, idSet, parseIdList } from '../../../../../lib/model/cpu-set';
import { describeRealCaptures } from '../../../../support/soak';
import { describeCaptures } from './captures';
import { checkProperties, History } from './history';
import { P4D_GPUS } from './p4d';
import { CPU, type Files, NODE, pci, server, topologyOf } from './sysfs';

/* Whole machines of the irregular kinds that exist. */

const eachCpu = (list: string, file: string, text: (cpu: number) => string | number): Files =>
  Object.fromEntries(parseIdList(list).map((cpu) => [`${CPU}/cpu${cpu}/${file}`, text(cpu)]));

const memoryOnlyNode = (id: number): Files => ({
  [`${NODE}/node${id}/cpulist`]: '',
  [`${NODE}/node${id}/meminfo`]: `Node ${id} MemTotal:       67108864 kB`,
});

const MACHINES = [
  {
    name: 'Arm with big and little cores in turn',
    files: {
      ...server({ sockets: 1, cachesPerNode: 2, coresPerCache: 10, threads: 1 }),
      ...eachCpu('0-19', 'cpu_capacity', (cpu) => (cpu % 10 < 5 ? 720 : cpu < 10 ? 1000 : 1024)),
    },
    expected: { packages: 1, nodes: ['0-19'], cores: 20, cpus: 20, efficiency: '0-4,10-14' },
  },
  {
    name: 'Intel with two threads on its performance cores only',
    files: {
      ...server({ sockets: 1, coresPerCache: 16, threads: 1 }),
      ...eachCpu('0-7', 'topology/core_cpus_list', (cpu) => `${cpu & ~1}-${cpu | 1}`),
      'sys/devices/cpu_atom/cpus': '8-15',
    },
    expected: { packages: 1, nodes: ['0-15'], cores: 12, cpus: 16, efficiency: '8-15' },
  },
  {
    name: 'two sockets with nodes of persistent memory',
    files: {
      ...server(),
      ...memoryOnlyNode(2),
      ...memoryOnlyNode(3),
      ...Object.fromEntries(
        ['10 21 17 28', '21 10 28 17', '17 28 10 28', '28 17 28 10'].map((row, id) => [
          `${NODE}/node${id}/distance`,
          row,
        ]),
      ),
      ...pci('0000:5e:00.0', 3),
    },
    expected: { packages: 2, nodes: ['0-3,8-11', '4-7,12-15', '', ''], cores: 8, cpus: 16, devices: [[1]] },
  },
  {
    name: "sub-NUMA clusters that share their socket's cache",
    files: {
      ...server({ nodesPerSocket: 2, coresPerCache: 2 }),
      ...eachCpu('0-15', 'cache/index3/shared_cpu_list', (cpu) => (cpu % 8 < 4 ? '0-3,8-11' : '4-7,12-15')),
    },
    expected: { packages: 2, nodes: ['0-1,8-9', '2-3,10-11', '4-5,12-13', '6-7,14-15'], cores: 8, cpus: 16 },
  },
  {
    name: 'a core and a thread offline',
    files: { ...server(), [`${CPU}/online`]: '0-1,3-9,11-12,14-15' },
    expected: { packages: 2, nodes: ['0-1,3,8-9,11', '4-7,12,14-15'], cores: 7, cpus: 13 },
  },
  {
    name: 'a virtual machine with 32-bit PCI domains, and a device of no node',
    files: { ...server({ threads: 1 }), ...pci('0000:00:04.0', -1), ...pci('10000:00:02.0', 1) },
    expected: { packages: 2, nodes: ['0-3', '4-7'], cores: 8, cpus: 8, devices: [[], [1]] },
  },
];

describe.each(MACHINES)('$name', ({ files, expected }) => {
  test('is read as it is', () => {
    const { cores, nodes, devices } = topologyOf(files);
    expect({
      packages: idSet(cores.map((core) => core.package)).length,
      nodes: nodes.map(({ cpus }) => formatIdList(cpus)),
      cores: cores.length,
      cpus: cpuCount(cores),
      efficiency: formatIdList(cpusOf(cores.filter(({ kind }) => kind === 'efficiency'))),
      devices: devices.map((device) => device.nodes),
    }).toEqual({ efficiency: '', devices: [], ...expected });
  });

  test('keeps the properties over random arrivals and exits', () => checkProperties(topologyOf(files)));
});

test('on the p4d, eight one-GPU jobs each land on the node of their GPU, in whatever order they come', () => {
  const topology = topologyOf(
    Object.assign(server({ coresPerCache: 24 }), ...P4D_GPUS.map(({ address, node }) => pci(address, node))),
  );

  for (const [order, count, system] of [
    ['01234567', 12, undefined],
    ['76543210', 12, undefined],
    ['40517263', 10, { count: 4 }],
  ] as const) {
    const history = new History(topology, { system, classes: [{ name: 'gpu', near: [{ kind: 'gpu' }] }] });
    for (const { address, local } of [...order].map((index) => P4D_GPUS[index])) {
      const { cores, unmet } = history.arrive('gpu', count, { gpus: [address] });
      expect(cpusOf(cores).filter((cpu) => local.includes(cpu))).toHaveLength(count);
      expect(unmet).toEqual([]);
    }
  }
});

describeRealCaptures('topologies', describeCaptures);
