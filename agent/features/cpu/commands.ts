import type { Command } from 'commander';
import { formatIdList, idSet, MAX_CPU_ID } from '../../../lib/model/cpu-set';
import { EXIT_CODES } from '../../../lib/model/protocol';
import { formatMemory, InputError, quote } from '../../../lib/model/quantities';
import type { Host } from '../../platform/host';
import { allocate } from './allocator';
import { readTopology } from './host/read-topology';
import { keepingOff, nearAddress } from './preferences';
import { type Core, cpuCount, cpusOf, isEfa, isGpu, memoryNodesOf, parsePciAddress, type Topology } from './topology';

/** `topology` and `cpu plan`. They read sysfs and nothing else. */
export function addCpuCommands(program: Command, host: () => Host): void {
  const print = (json: object, lines: string[]) =>
    console.log(program.opts().json ? JSON.stringify(json) : lines.join('\n'));

  program
    .command('topology')
    .description("show the machine's sockets, NUMA nodes, cores and devices")
    .action(() => {
      const topology = readTopology(host());
      print({ counts: countsOf(topology), ...topology }, topologyLines(topology));
    });

  program
    .command('cpu')
    .description('look into CPU placement')
    .command('plan')
    .description('show the CPUs that a container would get on this machine if it were empty')
    .requiredOption('--cpus <count>', 'how many CPUs; rounded up to whole cores')
    .option('--near <pci-address>', 'a device to be near, such as 0000:10:1c.0')
    .action((options: { cpus: string; near?: string }) => {
      const count = parseCount(options.cpus);
      const address = options.near === undefined ? undefined : parsePciAddress(options.near);
      const topology = readTopology(host());
      const preferences = [...keepingOff([]), ...(address ? [nearAddress(topology, address)] : [])];
      const { cores, unmet } = allocate(topology, topology.cores, { count, preferences });
      const [cpus, mems] = [cpusOf(cores), memoryNodesOf(topology, cores)];
      const verdict =
        cores.length > 0 ? `CPUs ${formatIdList(cpus)}, memory on NUMA node ${formatIdList(mems)}` : 'no placement';
      print({ cpus, mems, unmet }, [verdict, ...unmet.map((reason) => `unmet: ${reason}`)]);
      process.exitCode = cores.length > 0 ? EXIT_CODES.done : EXIT_CODES.refused;
    });
}

function parseCount(text: string): number {
  if (/^\d{1,15}$/.test(text) && Number(text) > 0) return Number(text);
  throw new InputError(
    `--cpus ${quote(text)} is not a number of CPUs; give a whole number from 1 to ${MAX_CPU_ID + 1}`,
  );
}

function countsOf({ cores, nodes }: Topology) {
  const packages = new Set(cores.map((core) => core.package)).size;
  return { packages, numaNodes: nodes.length, cores: cores.length, cpus: cpuCount(cores) };
}

function topologyLines(topology: Topology): string[] {
  const { cores, nodes, devices } = topology;
  const counts = countsOf(topology);
  const cpusWhere = (label: string, test: (core: Core) => boolean) =>
    cores.some(test) ? [`${label}: ${formatIdList(cpusOf(cores.filter(test)))}`] : [];
  return [
    `sockets: ${counts.packages}, NUMA nodes: ${counts.numaNodes}, cores: ${counts.cores}, CPUs: ${counts.cpus}`,
    ...nodes.map(({ id, cpus, memoryMiB }) => {
      const sockets = idSet(cores.filter(({ node }) => node === id).map((core) => core.package));
      const place = cpus.length > 0 ? `socket ${formatIdList(sockets)}, CPUs ${formatIdList(cpus)}` : 'no CPUs';
      return `node ${id}: ${place}${memoryMiB === undefined ? '' : `, ${formatMemory(memoryMiB)}`}`;
    }),
    ...cpusWhere('efficiency CPUs', ({ kind }) => kind === 'efficiency'),
    ...cpusWhere('isolated CPUs', ({ isolated }) => isolated),
    ...devices
      .filter((device) => isGpu(device) || isEfa(device))
      .map(
        (device) =>
          `${isGpu(device) ? 'GPU' : 'EFA'} ${device.address}: node ${formatIdList(device.nodes) || 'unknown'}`,
      ),
  ];
}
