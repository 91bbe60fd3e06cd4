import { ATTRIBUTES } from '../../../../lib/model/names';
import { formatAmounts } from '../../../../lib/model/quantities';
import { waitsToLeave } from '../../fleet/select/targets';
import type { Cell } from '../../output/style';
import type { StatusDisplay } from './display';
import { ECS_HEAD, ecsCells, ecsNotes, NODE_TINTS, type StatusTable, stackCell, stackNotes } from './ecs-cells';
import type { InstanceStatus } from './instance-status';
import { memoryBar } from './memory-table';

const SHOWN_APART: readonly string[] = Object.values(ATTRIBUTES);

function stateOf({ attributes }: InstanceStatus) {
  const text = attributes?.[ATTRIBUTES.state] ?? 'unknown';
  return { text, tint: NODE_TINTS[text] ?? 'red' };
}

function reservedOn({ attributes = {} }: InstanceStatus): string {
  const [memory, cpu] = [Number(attributes[ATTRIBUTES.reservedMemory]), Number(attributes[ATTRIBUTES.reservedCpu])];
  return Number.isNaN(memory + cpu) ? '-' : formatAmounts({ memory, cpu });
}

/** What the features publish, such as `gpu=healthy:4/4`. */
function featuresOf({ attributes = {} }: InstanceStatus, displays: readonly StatusDisplay[]): Cell {
  const text = Object.entries(attributes)
    .filter(([name, value]) => name.startsWith('hpc.') && !SHOWN_APART.includes(name) && value !== '')
    .map(([name, value]) => `${name.slice('hpc.'.length)}=${value}`)
    .sort()
    .join('  ');
  return { text, tint: displays.some(({ showsFailure }) => showsFailure?.(attributes)) ? 'red' : undefined };
}

function barOf({ ecs }: InstanceStatus): string {
  if (!ecs) return '-';
  const free = ecs.remaining.memoryMiB;
  return memoryBar([
    { kind: 'tasks', memoryMiB: ecs.registered.memoryMiB - free },
    { kind: 'free', memoryMiB: free },
  ]);
}

function notesOn(instance: InstanceStatus): string[] {
  if (instance.outcome === 'failed') return [instance.message];
  const waits = 'It would leave by itself, and waits for room under maxUnavailablePercent.';
  const unheard = 'Gap: its agent has published no state. It may be starting, stopped, or out of attribute room.';
  return [
    ...ecsNotes(instance),
    ...stackNotes(instance),
    ...(waitsToLeave(instance) ? [waits] : []),
    ...(instance.attributes?.[ATTRIBUTES.state] ? [] : [unheard]),
  ];
}

/** Instances that are alike are counted together, so that the few that a change missed stand out among thousands. */
function summaryRows(instances: readonly InstanceStatus[]): Cell[][] {
  const kinds = new Map<string, { size: number; cells: Cell[] }>();
  for (const instance of instances) {
    const cells = [instance.ecs?.status ?? '-', stateOf(instance), reservedOn(instance), stackCell(instance)];
    const key = JSON.stringify(cells);
    kinds.set(key, { size: (kinds.get(key)?.size ?? 0) + 1, cells });
  }
  return [...kinds.values()].sort((a, b) => b.size - a.size).map(({ size, cells }) => [String(size), ...cells]);
}

/** What there is to show from ECS alone. The summary comes last, where a long listing leaves it on the screen. */
export function attributeTables(
  instances: readonly InstanceStatus[],
  displays: readonly StatusDisplay[],
): StatusTable[] {
  const row = (it: InstanceStatus) => [
    it.instanceId,
    ...ecsCells(it.ecs),
    barOf(it),
    stateOf(it),
    reservedOn(it),
    stackCell(it),
    featuresOf(it, displays),
  ];
  return [
    [['INSTANCE', ...ECS_HEAD, 'REGISTERED MEMORY', 'NODE', 'RESERVED', 'STACK', 'FEATURES'], instances.map(row)],
    [['INSTANCE', 'NOTE'], instances.flatMap((it) => notesOn(it).map((note) => [it.instanceId, note]))],
    [['INSTANCES', 'ECS', 'NODE', 'RESERVED', 'STACK'], summaryRows(instances)],
  ];
}
