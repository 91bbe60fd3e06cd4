import { omissionSentences } from '../../../lib/model/catalog';
import { unmetSentences } from '../../../lib/model/features/cpu/status';
import { partitionSentences } from '../../../lib/model/features/partitions/status';
import { poolOfReservation } from '../../../lib/model/features/pools/spec';
import { type Figures, type ReservationStatus, toAmounts } from '../../../lib/model/protocol';
import { formatAmounts, formatDuration, formatMemory } from '../../../lib/model/quantities';
import { gpuCell, gpuNotes } from '../gpu-status';
import { unreadableSentences } from '../other-releases';
import { POOL_HEAD, poolNotes, poolRows } from '../pools/status';
import { MEMORY_HEAD, memoryRows } from './status-memory';
import { ECS_HEAD, ecsCells, ecsNotes, NODE_TINTS, type StatusTable } from './status-parts';
import type { InstanceStatus } from './status-report';
import { type Cell, paint, type Style, table } from './style';
import { count } from './words';

export interface StatusView {
  readonly cluster: string;
  readonly capacities: readonly string[];
  readonly instances: readonly InstanceStatus[];
  readonly now: number;
}

const INSTANCE_HEAD = ['INSTANCE', ...ECS_HEAD, 'NODE', 'TASKS', 'RESERVED', 'OBSERVED'];
const RESERVATION_HEAD = ['INSTANCE', 'RESERVATION', 'KIND', 'STATE', 'HELD', 'LEASE'];

const words = (figures: Figures) => formatAmounts(toAmounts(figures));

function instanceRow({ instanceId, ecs, node }: InstanceStatus): Cell[] {
  if (!node) return [instanceId, ...ecsCells(ecs), { text: 'no answer', tint: 'red' }, '-', '-', '-'];
  return [
    instanceId,
    ...ecsCells(ecs),
    { text: node.state, tint: NODE_TINTS[node.state] ?? 'yellow' },
    String(node.tasks),
    words(node.reserved),
    node.observedAgeMs === undefined ? 'never' : `${formatDuration(node.observedAgeMs)} ago`,
  ];
}

function timeLeft(time: string, now: number): string {
  const ms = Date.parse(time) - now;
  return ms > 0 ? `in ${formatDuration(ms)}` : 'now';
}

function lease({ name, kind, expiresAt, untilIdle }: ReservationStatus, now: number): string {
  if (expiresAt) return `ends ${timeLeft(expiresAt, now)}`;
  if (untilIdle) return 'until idle';
  if (poolOfReservation(name)) return 'with the pool';
  return kind === 'live' ? 'until released' : '-';
}

function reservationRows({ instanceId, node }: InstanceStatus, now: number): Cell[][] {
  return (node?.reservations ?? []).map((reservation) => {
    const { name, kind, state } = reservation;
    const [held, wanted] = [words(reservation.held), words(reservation.wanted)];
    return [
      instanceId,
      name,
      kind,
      { text: state, tint: state === 'held' ? 'green' : 'yellow' },
      held === wanted ? held : `${held} (wants ${wanted})`,
      lease(reservation, now),
    ];
  });
}

function notesOn(instance: InstanceStatus, now: number): string[] {
  const { instanceId, outcome, message, node, agentOutdated, memory, unreadable } = instance;
  const { retirement, taskMemoryCap: cap } = node ?? {};
  const notes = [
    (!node || outcome === 'failed') && message,
    ...unreadableSentences(unreadable),
    ...(node ? omissionSentences(node) : []),
    ...ecsNotes(instance),
    ...(memory?.gaps ?? []).map((gap) => `Gap: ${gap.message}.`),
    ...(node?.problems ?? []).map((problem) => `${problem.code}: ${problem.message}`),
    ...(node?.cpus ? unmetSentences(node.cpus) : []),
    ...gpuNotes(node?.gpu),
    ...(node?.reservations ?? []).map(({ name, detail }) => detail && `"${name}": ${detail}`),
    ...poolNotes(node?.pools),
    ...partitionSentences(node?.partition),
    retirement &&
      `Retiring (${retirement.reason}): ${retirement.phase}, deadline ${timeLeft(retirement.deadline, now)}, ` +
        `${retirement.replace ? 'to be' : 'not to be'} replaced.`,
    node?.keptBusy && !retirement && 'A live reservation keeps it from being scaled in, until it ends or is released.',
    cap &&
      `Its tasks' memory is capped at ${formatMemory(cap.currentMiB)}` +
        (cap.targetMiB < cap.currentMiB ? `, falling to ${formatMemory(cap.targetMiB)} as they use less.` : '.'),
    agentOutdated &&
      `Its agent (${node?.agent.version}, build ${node?.agent.build}) is not the stack's; ` +
        `run \`ecs-hpc upgrade --instance ${instanceId}\`.`,
  ];
  return notes.filter((note) => typeof note === 'string');
}

/** What there is to show of nodes that were asked. */
export function nodeTables(instances: readonly InstanceStatus[], now: number): StatusTable[] {
  const reservations = instances.flatMap((instance) => reservationRows(instance, now));
  const notes = instances.flatMap((instance) => notesOn(instance, now).map((note) => [instance.instanceId, note]));
  return [
    instances.some(({ node }) => node?.gpu)
      ? [[...INSTANCE_HEAD, 'GPUS'], instances.map((each) => [...instanceRow(each), gpuCell(each.node?.gpu)])]
      : [INSTANCE_HEAD, instances.map(instanceRow)],
    [MEMORY_HEAD, instances.flatMap(memoryRows)],
    [RESERVATION_HEAD, reservations],
    [POOL_HEAD, instances.flatMap(({ instanceId, node }) => poolRows(instanceId, node?.pools))],
    [['INSTANCE', 'NOTE'], notes],
  ];
}

export function statusText(
  { cluster, capacities, instances, now }: StatusView,
  style: Style,
  tablesOf = nodeTables,
): string {
  const section = (title: string, members: readonly InstanceStatus[]) => [
    paint({ text: `${title}: ${count(members.length, 'instance')}`, tint: 'bold' }, style),
    ...tablesOf(members, now)
      .filter(([, rows]) => rows.length > 0)
      .map(([head, rows]) => table(head, rows, style)),
  ];
  const others = instances.filter(({ capacity = '' }) => !capacities.includes(capacity));
  const blocks = [
    ...capacities.flatMap((name) => {
      const members = instances.filter(({ capacity }) => capacity === name);
      return section(`Capacity ${name}`, members);
    }),
    ...(others.length > 0 ? section('Elsewhere', others) : []),
  ];
  return blocks.join('\n\n') || `Cluster ${cluster} has no capacities. Deploy an HpcCapacity or a NodeAgent into it.`;
}
