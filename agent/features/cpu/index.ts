import type { CpuSpecPart } from '../../../lib/model/features/cpu';
import type { Module } from '../../core/modules/module';
import { CpuPlacement } from './reconciler';
import { CpuSpecPartSchema } from './spec';

export const CPU: Module<CpuSpecPart> = {
  name: 'cpu',
  spec: CpuSpecPartSchema,
  // Containers keep their cores until they end, so others must be kept off them even when the stack has no class left.
  follow: (_, wanted, before) =>
    before.cpu && !wanted.cpu ? { part: { cpu: { classes: [] } }, lacks: [] } : undefined,
  start(ports, { host, dockerEvents }) {
    const { spec, otherModules } = ports;
    if (!spec.cpu) return undefined;
    const part = new CpuPlacement(ports, spec.cpu, {
      host,
      events: dockerEvents,
      nodesOfPool: (name) => otherModules.numaNodesOf({ owner: 'pool', name }),
      loaderCgroups: otherModules.workerCgroups,
    });
    return { part };
  },
};
