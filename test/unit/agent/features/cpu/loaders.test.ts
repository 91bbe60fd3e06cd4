import { spawn } from 'node:child_process';
import * as fs from 'node:fs';
import { LoaderAffinity } from '../../../../../agent/features/cpu/loaders';
import { LOADER_CGROUPS } from '../../../../../agent/features/pools';
import { Host } from '../../../../../agent/platform/host';
import { parseIdList } from '../../../../../lib/model/cpu-set';
import { scratchFolder, writeFiles } from './sysfs';

const affinityOf = (pid) =>
  parseIdList(/^Cpus_allowed_list:\s*(.*)$/m.exec(fs.readFileSync(`/proc/${pid}/status`, 'utf8'))[1]);

test("pools' loaders follow the CPUs that they may use, and other processes are left alone", async () => {
  const all = affinityOf(process.pid);
  const children = [0, 1, 2].map(() => spawn('sleep', ['60']));
  const [s3, container, other] = children.map(({ pid }) => pid);
  try {
    const root = scratchFolder();
    writeFiles(root, {
      'sys/fs/cgroup/memory/ecs-hpc-pool.genome.1/cgroup.procs': `${s3}\n`,
      'sys/fs/cgroup/ecs_hpc_pool.weights.slice/docker-1.scope/cgroup.procs': `${container}\n`,
      'sys/fs/cgroup/system.slice/cgroup.procs': `${other}\n`,
    });
    const loaders = new LoaderAffinity(new Host(root), () => [LOADER_CGROUPS]);
    for (const cpus of [all.slice(0, 1), all.slice(-1), all]) {
      await loaders.confineTo(cpus);
      expect([s3, container, other].map(affinityOf)).toEqual([cpus, cpus, all]);
    }
  } finally {
    for (const child of children) child.kill();
  }
});
