import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { formatIdList, parseIdList } from '../../../lib/model/cpu-set';
import { CPU, writeFiles } from '../../unit/agent/features/cpu/sysfs';
import type { Bed, BedNode } from '../bed';

export const APP = 'test/host/cpu/app.ts';
export const CPUSETS = '/sys/fs/cgroup/cpuset';
export const SHOW_CPUS = ['grep', 'Cpus_allowed_list', '/proc/self/status'];

export const cpusIn = (status: string) => /Cpus_allowed_list:\s*(\S+)/.exec(status)?.[1];

/** What a container may use when nothing pins it. */
export const UNPINNED = cpusIn(fs.readFileSync('/proc/self/status', 'utf8'));
export const [FIRST, SECOND] = parseIdList(UNPINNED).map(String);
export const BOTH = formatIdList(parseIdList(UNPINNED).slice(0, 2));

/** A node whose sysfs shows two of this machine's CPUs, and whose Docker has its files where the agent looks. */
export async function launchWithTwoCpus(bed: Bed, capacity: string, docker = {}): Promise<BedNode> {
  assert(SECOND, 'pinning can be seen only with two CPUs or more');
  const prepareRoot = (root: string) => {
    writeFiles(root, { [`${CPU}/online`]: BOTH });
    // The agent goes by the parent that Docker reports, which starts at the real root.
    fs.unlinkSync(path.join(root, CPUSETS));
    fs.symlinkSync(CPUSETS, path.join(root, CPUSETS));
  };
  const node = await bed.launch({ capacity, docker, prepareRoot });
  const { DockerRootDir } = await node.docker.api('GET', '/info');
  fs.mkdirSync(path.dirname(node.instance.path(DockerRootDir)), { recursive: true });
  fs.symlinkSync(DockerRootDir, node.instance.path(DockerRootDir));
  return node;
}
