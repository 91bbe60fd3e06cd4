import { omissionSentences } from '../../../../lib/model/catalog';
import { type Figures, type ReservationStatus, toAmounts } from '../../../../lib/model/protocol';
import { formatAmounts, formatDuration, formatMemory } from '../../../../lib/model/quantities';
import { unreadableSentences } from '../../fleet/replies/other-releases';
import type { Cell } from '../../output/style';
import type { StatusDisplay } from './display';
import { ECS_HEAD, ecsCells, ecsNotes, NODE_TINTS, type StatusTable, stackCell, stackNotes } from './ecs-cells';
import type { InstanceStatus } from './instance-status';
import { MEMORY_HEAD, memoryRows } from './memory-table';

const INSTANCE_HEAD = ['INSTANCE', ...ECS_HEAD, 'NODE', 'TASKS', 'RESERVED', 'OBSERVED', 'STACK'];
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

function lease(reservation: ReservationStatus, displays: readonly StatusDisplay[], now: number): string {
  const { kind, expiresAt, untilIdle } = reservation;
  if (expiresAt) return `ends ${timeLeft(expiresAt, now)}`;
  if (untilIdle) return 'until idle';
  if (reservation.persisted) return 'persisted';
  const ofFeature = displays.map(({ leaseOf }) => leaseOf?.(reservation)).find(Boolean);
  return ofFeature ?? (kind === 'live' ? 'until released' : '-');
}

function reservationRows(
  { instanceId, node }: InstanceStatus,
  displays: readonly StatusDisplay[],
  now: number,
): Cell[][] {
  return (node?.reservations ?? []).map((reservation) => {
    const { name, kind, state } = reservation;
    const [held, wanted] = [words(reservation.held), words(reservation.wanted)];
    return [
      instanceId,
      name,
      kind,
      { text: state, tint: state === 'held' ? 'green' : 'yellow' },
      held === wanted ? held : `${held} (wants ${wanted})`,
      lease(reservation, displays, now),
    ];
  });
}

function notesOn(instance: InstanceStatus, displays: readonly StatusDisplay[], now: number): string[] {
  const { outcome, message, node, memory, unreadable } = instance;
  const { retirement, taskMemoryCap: cap } = node ?? {};
  const notes = [
    (!node || outcome === 'failed') && message,
    ...unreadableSentences(unreadable),
    ...(node ? omissionSentences(node) : []),
    ...ecsNotes(instance),
    ...stackNotes(instance),
    ...(memory?.gaps ?? []).map((gap) => `Gap: ${gap.message}.`),
    ...(node?.problems ?? []).map((problem) => `${problem.code}: ${problem.message}`),
    ...displays.flatMap(({ warnings }) => (node && warnings?.(node)) ?? []),
    ...(node?.reservations ?? []).map(({ name, detail }) => detail && `"${name}": ${detail}`),
    ...displays.flatMap((display) => (node && display.notes?.(node)) ?? []),
    retirement &&
      `Retiring (${retirement.reason}): ${retirement.phase}, ` +
        `${retirement.openEnded ? 'no deadline' : `deadline ${timeLeft(retirement.deadline, now)}`}, ` +
        `${retirement.replace ? 'to be' : 'not to be'} replaced.`,
    node?.leaving && node.leaving.cause !== 'fault' && `Leaving (${node.leaving.phase}): ${node.leaving.message}.`,
    node?.keptBusy &&
      !retirement &&
      node.reservations.some(({ kind, persisted }) => kind === 'live' && !persisted) &&
      'A live reservation keeps it from being scaled in, until it ends or is released.',
    cap &&
      `Its tasks' memory is capped at ${formatMemory(cap.currentMiB)}` +
        (cap.targetMiB < cap.currentMiB ? `, falling to ${formatMemory(cap.targetMiB)} as they use less.` : '.'),
  ];
  return notes.filter((note) => typeof note === 'string');
}

/** What there is to show of nodes that were asked. */
export function nodeTables(
  instances: readonly InstanceStatus[],
  displays: readonly StatusDisplay[],
  now: number,
): StatusTable[] {
  const reservations = instances.flatMap((instance) => reservationRows(instance, displays, now));
  const notes = instances.flatMap((instance) =>
    notesOn(instance, displays, now).map((note) => [instance.instanceId, note]),
  );
  const columns = displays
    .flatMap(({ column }) => column ?? [])
    .filter(({ cell }) => instances.some(({ node }) => node && cell(node)));
  return [
    [
      [...INSTANCE_HEAD, ...columns.map(({ head }) => head)],
      instances.map((each) => [
        ...instanceRow(each),
        stackCell(each),
        ...columns.map(({ cell }) => (each.node && cell(each.node)) ?? '-'),
      ]),
    ],
    [MEMORY_HEAD, instances.flatMap(memoryRows)],
    [RESERVATION_HEAD, reservations],
    ...displays
      .flatMap((display) => display.table ?? [])
      .map(
        ({ head, rows }): StatusTable => [
          head,
          instances.flatMap(({ instanceId, node }) => (node ? rows(instanceId, node) : [])),
        ],
      ),
    [['INSTANCE', 'NOTE'], notes],
  ];
}
