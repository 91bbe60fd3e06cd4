import * as fs from 'node:fs';
import * as path from 'node:path';
import { boundNodes, type PoolDefinition } from '../../../../lib/model/features/pools/spec';
import { toMiB } from '../../../../lib/model/features/pools/status';
import { BYTES_PER_MIB, formatMemory, sum } from '../../../../lib/model/quantities';
import { readIfPresent } from '../../../platform/files';
import { isMountPoint } from '../../../platform/folders';
import type { Host } from '../../../platform/host';
import { DISK_FOLDER } from './layout';

/* What a reservation does not promise: room on one NUMA node, and on disk. */

/** Running tasks, Docker and the agent's state need the root volume too. */
export const DISK_MARGIN_MIB = 1024;
const AVAILABLE_KIB = /(?:MemFree|Active\(file\)|Inactive\(file\)|SReclaimable): +(\d+)/g;

/** Filling a node that tasks have filled already would have the kernel kill one of them. */
export function checkNumaRoom(host: Host, definition: PoolDefinition): void {
  const nodes = boundNodes(definition);
  const tables = nodes.flatMap(
    (node) => readIfPresent(host.path(`/sys/devices/system/node/node${node}/meminfo`)) ?? [],
  );
  // Mounting refuses nodes that the machine does not have.
  if (tables.length === 0) return;
  const available = Math.floor(sum([...tables.join().matchAll(AVAILABLE_KIB)].map(([, kib]) => Number(kib))) / 1024);
  if (available >= definition.size) return;
  throw new Error(
    `the pool is ${formatMemory(definition.size)}, but bound to NUMA nodes [${nodes}], which have ` +
      `${formatMemory(available)} available; bind it to more nodes, or interleave it`,
  );
}

export function freeDiskMiB(host: Host): number {
  // With an instance store, the folder is a mount of that volume.
  const folder = host.path(DISK_FOLDER);
  const { bavail, bsize } = fs.statfsSync(fs.existsSync(folder) ? folder : path.dirname(folder));
  return Math.floor((bavail * bsize) / BYTES_PER_MIB);
}

/** Why files of this size cannot be kept for a pool with an IPC namespace. */
export function diskRefusal(host: Host, bytes: number): string | undefined {
  const free = freeDiskMiB(host);
  if (toMiB(bytes) + DISK_MARGIN_MIB <= free) return undefined;
  return (
    `its files take ${formatMemory(toMiB(bytes))} on disk, but its volume has ${formatMemory(free)} free, ` +
    `of which ${formatMemory(DISK_MARGIN_MIB)} must stay so; give the instances a larger volume`
  );
}

/** The folder is a mount only where the boot has put it on the instance store. */
export function instanceStoreMiB(host: Host): number | undefined {
  const folder = host.path(DISK_FOLDER);
  if (!isMountPoint(host, folder)) return undefined;
  const { blocks, bsize } = fs.statfsSync(folder);
  return Math.max(0, Math.floor((blocks * bsize) / BYTES_PER_MIB) - DISK_MARGIN_MIB);
}
