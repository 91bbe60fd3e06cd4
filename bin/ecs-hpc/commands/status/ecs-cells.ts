import type { Figures } from '../../../../lib/model/protocol';
import { CPU_UNITS_PER_VCPU } from '../../../../lib/model/quantities';
import { describeVerdict, UNSEEN_LAUNCH_CHANGE } from '../../fleet/convergence/verdict';
import type { ContainerInstanceSummary } from '../../fleet/select/targets';
import type { Cell, Tint } from '../../output/style';
import type { InstanceStatus } from './instance-status';

/* What `status` shows alike whether or not it asked the nodes. */

export type StatusTable = readonly [head: readonly string[], rows: readonly (readonly Cell[])[]];

export const NODE_TINTS: Readonly<Record<string, Tint>> = { ready: 'green', degraded: 'red', retiring: 'yellow' };
const STACK_TINTS = { current: 'green', converging: 'yellow', outdated: 'yellow', unknown: 'dim' } as const;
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

export function ecsNotes({ ecs }: InstanceStatus): string[] {
  return ecs?.agentConnected === false ? ['Its ECS agent is disconnected, so ECS places nothing here.'] : [];
}

export function stackCell({ stack }: InstanceStatus): Cell {
  if (!stack) return '-';
  const hasFailed = stack.reasons.some(({ kind }) => kind === 'failed');
  return { text: stack.state, tint: hasFailed ? 'red' : STACK_TINTS[stack.state] };
}

const sentence = (text: string) => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;

export function stackNotes({ stack, launchOutdated, launchUnknown }: InstanceStatus): string[] {
  // What holds for the whole capacity is said once, and a node with no status has a note of its own.
  const reasons = stack?.reasons.filter(({ code }) => code !== 'outdated-stack' && code !== 'no-status') ?? [];
  return [
    ...(stack && reasons.length > 0 && stack.state !== 'unknown'
      ? [describeVerdict(stack)]
      : reasons.map(({ message }) => message)),
    ...(launchUnknown && launchOutdated && stack?.state !== 'outdated' ? [UNSEEN_LAUNCH_CHANGE] : []),
  ].map(sentence);
}
