import { formatIdList } from '../../../lib/model/cpu-set';
import type { CpuDomainStatus, CpuHolderStatus, CpuStatus } from '../../../lib/model/features/cpu/status';
import type { CoreLayout } from './core-layout';
import type { ManagedContainer } from './managed-container';
import type { CpuPlan } from './plan';
import { cpusOf, groupCores, isGpu, type Topology } from './topology';

export function cpuStatus(layout: CoreLayout, plan: CpuPlan, containers: readonly ManagedContainer[]): CpuStatus {
  const assignments = new Map(plan.assignments.map((assignment) => [assignment.id, assignment]));
  const sharedContainers = containers.filter(({ id }) => !assignments.has(id)).length;
  const holders = containers.flatMap(({ id, task, name, cpuClass, cpus, mems }): CpuHolderStatus[] => {
    if (cpuClass === undefined) return [];
    const assignment = assignments.get(id);
    const unmet = assignment
      ? [...assignment.unmet]
      : (plan.refusals.get(id) ?? []).map((reason) => `it runs on the shared CPUs: ${reason}`);
    if (id === plan.lender?.id && sharedContainers > 0)
      unmet.push('no core is left to share, so other containers run on its CPUs');
    return [
      {
        task,
        container: name,
        cpuClass,
        dedicated: assignment !== undefined,
        cpus: assignment && cpus,
        mems: assignment?.mems && mems,
        unmet: unmet.length > 0 ? unmet : undefined,
      },
    ];
  });

  return {
    domains: domainsOf(layout.topology),
    system: formatIdList(cpusOf(layout.system.cores)),
    dedicated: formatIdList(plan.assignments.flatMap(({ held }) => held)),
    shared: formatIdList(plan.shared),
    sharedContainers,
    unmet: layout.system.unmet,
    holders: [...holders.filter(({ unmet }) => unmet), ...holders.filter(({ unmet }) => !unmet)],
    omittedHolders: 0,
  };
}

function domainsOf({ cores, devices }: Topology): CpuDomainStatus[] {
  const unplaced = new Set(devices.filter(isGpu));
  return groupCores(cores, 'package')
    .flatMap((socket) => groupCores(socket, 'node'))
    .flatMap((members) => members.slice(0, 1).map(({ package: socket, node }) => ({ socket, node, members })))
    .sort((a, b) => a.socket - b.socket || a.node - b.node)
    .map(({ socket, node, members }) => ({
      socket,
      node,
      cpus: formatIdList(cpusOf(members)),
      cores: formatIdList(members.map(({ id }) => id)),
      // A node can span sockets, and its GPUs are listed once.
      gpus: [...unplaced]
        .filter((gpu) => gpu.nodes.includes(node) && unplaced.delete(gpu))
        .map(({ address }) => address),
    }));
}
