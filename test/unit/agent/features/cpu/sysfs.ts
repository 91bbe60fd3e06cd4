import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { readTopology } from '../../../../../agent/features/cpu/host/read-topology';
import { Host } from '../../../../../agent/platform/host';
import { formatIdList } from '../../../../../lib/model/cpu-set';

export const CPU = 'sys/devices/system/cpu';
export const NODE = 'sys/devices/system/node';

export type Files = Record<string, string | number>;

export const range = (length: number) => Array.from({ length }, (_, index) => index);

/** A new folder, in memory where there is room: a sysfs is thousands of files, which a disk is slow to remove. */
export function scratchFolder(): string {
  const memory = fs.existsSync('/dev/shm') && fs.statfsSync('/dev/shm');
  const hasRoom = memory && memory.bavail * memory.bsize > 2 ** 28;
  return fs.mkdtempSync(path.join(hasRoom ? '/dev/shm' : os.tmpdir(), 'sysfs-'));
}

export function writeFiles(root: string, files: Files): void {
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(root, name)), { recursive: true });
    fs.writeFileSync(path.join(root, name), `${content}\n`);
  }
}

export function topologyOf(files: Files) {
  const root = scratchFolder();
  try {
    writeFiles(root, files);
    return readTopology(new Host(root));
  } finally {
    fs.rmSync(root, { recursive: true });
  }
}

/** A regular machine, numbered as on EC2: the first thread of every core, then the second. */
export function server({
  sockets = 2,
  nodesPerSocket = 1,
  cachesPerNode = 1,
  coresPerCache = 4,
  threads = 2,
} = {}): Files {
  const nodes = sockets * nodesPerSocket;
  const coresPerNode = cachesPerNode * coresPerCache;
  const cores = nodes * coresPerNode;
  /** The CPUs of the run of `size` cores that `core` is in. */
  const around = (core: number, size: number) =>
    formatIdList(range(size).flatMap((n) => range(threads).map((thread) => core - (core % size) + n + thread * cores)));

  const files: Files = { [`${CPU}/online`]: formatIdList(range(cores * threads)) };
  for (const cpu of range(cores * threads)) {
    const core = cpu % cores;
    files[`${CPU}/cpu${cpu}/topology/core_cpus_list`] = around(core, 1);
    files[`${CPU}/cpu${cpu}/topology/physical_package_id`] = Math.floor(core / coresPerNode / nodesPerSocket);
    files[`${CPU}/cpu${cpu}/cache/index3/level`] = 3;
    files[`${CPU}/cpu${cpu}/cache/index3/shared_cpu_list`] = around(core, coresPerCache);
  }
  const socketOf = (node: number) => Math.floor(node / nodesPerSocket);
  for (const node of range(nodes)) {
    files[`${NODE}/node${node}/cpulist`] = around(node * coresPerNode, coresPerNode);
    files[`${NODE}/node${node}/meminfo`] = `Node ${node} MemTotal:       16777216 kB`;
    files[`${NODE}/node${node}/distance`] = range(nodes)
      .map((other) => (other === node ? 10 : socketOf(other) === socketOf(node) ? 12 : 32))
      .join(' ');
  }
  return files;
}

/** 768 CPUs. */
export const largeServer = () => server({ sockets: 2, nodesPerSocket: 4, cachesPerNode: 6, coresPerCache: 8 });

export function pci(
  address: string,
  node: number,
  { vendor = '0x10de', device = '0x20b0', code = '0x030200' } = {},
): Files {
  const folder = `sys/bus/pci/devices/${address}`;
  return {
    [`${folder}/vendor`]: vendor,
    [`${folder}/device`]: device,
    [`${folder}/class`]: code,
    [`${folder}/numa_node`]: node,
  };
}

export const EFA = { vendor: '0x1d0f', device: '0xefa1', code: '0x020000' };
