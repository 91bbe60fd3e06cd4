import type { Figures } from '../../../../lib/model/protocol';
import { CPU_UNITS_PER_VCPU } from '../../../../lib/model/quantities';
import type { ContainerInstanceSummary } from '../../fleet/select/targets';
import type { Cell, Tint } from '../../output/style';
import type { InstanceStatus } from './instance-status';

/* What `status` shows alike whether or not it asked the nodes. */

export type StatusTable = readonly [head: readonly string[], rows: readonly (readonly Cell[])[]];

export const NODE_TINTS: Readonly<Record<string, Tint>> = { ready: 'green', degraded: 'red', retiring: 'yellow' };
export const ECS_HEAD = ['ECS', 'MiB FREE/REG', 'vCPU FREE/REG'];

const vcpus = ({ cpuUnits }: Figures) => Number((cpuUnits / CPU_UNITS_PER_VCPU).toFixed(2));

export function ecsCells(ecs: ContainerInstanceSummary | undefined): Cell[] {
  if (!ecs) return ['-', '-', '-'];
  return [
    { text: ecs.status, tint: ecs.status === 'ACTIVE' ? undefined : 'yellow' },
    `${ecs.remaining.memoryMiB}/${ecs.registered.memoryMiB}`,
    `${vcpus(ecs.remaining)}/${vcpus(ecs.registered)}`,
  ];
}

export function ecsNotes({ ecs, launchOutdated }: InstanceStatus): string[] {
  return [
    ecs?.agentConnected === false && 'Its ECS agent is disconnected, so ECS places nothing here.',
    launchOutdated && 'Outdated: an earlier deploy launched it; `ecs-hpc retire --outdated` replaces it.',
  ].filter((note) => typeof note === 'string');
}
