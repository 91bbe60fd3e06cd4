import type { Cpuset, DockerContainer } from '../../platform/docker/types';

/* What pinning needs of cgroups. `host/` implements it. */

export type CgroupOwner = Pick<DockerContainer, 'id' | 'cgroupParent'>;

export interface Cgroups {
  /** The CPUs in the container's cgroup, if it has one that can be found. */
  readCpus(container: CgroupOwner): string | undefined;
  /** Does nothing if there is no such cgroup yet. */
  write(container: CgroupOwner, cpuset: Cpuset): void;
}
