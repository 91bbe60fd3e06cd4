import * as fs from 'node:fs';
import * as path from 'node:path';
import type { Cpuset } from '../../../platform/docker/types';
import type { Host } from '../../../platform/host';
import { SysfsFolder } from '../../../platform/sysfs';
import type { CgroupOwner, Cgroups } from '../ports';

/** Where Docker puts a container, below a hierarchy's root. With no parent given, that depends on its driver. */
function cgroupPaths({ id, cgroupParent }: CgroupOwner): string[] {
  if (cgroupParent === '') return [`system.slice/docker-${id}.scope`, `docker/${id}`];
  if (!cgroupParent.endsWith('.slice')) return [path.join(cgroupParent, id)];
  // systemd nests `a-b.slice` in `a.slice`.
  const words = path.basename(cgroupParent, '.slice').split('-');
  const slices = words.map((_, last) => `${words.slice(0, last + 1).join('-')}.slice`);
  return [path.join(...slices, `docker-${id}.scope`)];
}

/** Containers' cpuset files, under cgroup v1 or v2. */
export class ContainerCgroups implements Cgroups {
  private readonly hierarchy: SysfsFolder;

  constructor(host: Host) {
    const root = new SysfsFolder(host.path('/sys/fs/cgroup'));
    this.hierarchy = root.folder('cpuset').exists ? root.folder('cpuset') : root;
  }

  readCpus(container: CgroupOwner): string | undefined {
    return this.find(container)?.text('cpuset.cpus');
  }

  write(container: CgroupOwner, cpuset: Cpuset): void {
    const cgroup = this.find(container);
    for (const name of ['cpus', 'mems'] as const) {
      const [file, wanted] = [`cpuset.${name}`, cpuset[name]];
      if (!cgroup || wanted === '' || (cgroup.text(file) ?? wanted) === wanted) continue;
      try {
        fs.writeFileSync(path.join(cgroup.location, file), wanted);
      } catch {
        // The cgroup is half made or already gone. Docker's update follows, and reports a failure that lasts.
      }
    }
  }

  private find(container: CgroupOwner): SysfsFolder | undefined {
    return cgroupPaths(container)
      .map((each) => this.hierarchy.folder(each))
      .find(({ exists }) => exists);
  }
}
