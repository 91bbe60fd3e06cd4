import type { NodeStatus } from '../../../../lib/model/features';
import { ATTRIBUTES } from '../../../../lib/model/names';
import { type Figures, type ReservationStatus, toAmounts } from '../../../../lib/model/protocol';
import { CPU_UNITS_PER_VCPU, formatAmounts, formatDuration, formatMemory } from '../../../../lib/model/quantities';
import { type Cell, type Fact, facts, paint, type Style, table } from '../../output/style';
import { count, timeLeft } from '../../output/words';
import { reservedInAttributes } from './capacity-summary';
import type { StatusDisplay } from './display';
import type { InstanceStatus } from './instance-status';
import { markOf, memoryBar } from './memory-bar';
import { stateOf } from './usage';
import type { StatusView } from './view';

const RESERVATION_HEAD = ['RESERVATION', 'KIND', 'STATE', 'HELD', 'LEASE'];
const SHOWN_APART: readonly string[] = Object.values(ATTRIBUTES);

const words = (figures: Figures) => formatAmounts(toAmounts(figures));
const vcpus = ({ cpuUnits }: Figures) => Number((cpuUnits / CPU_UNITS_PER_VCPU).toFixed(2));

function fromEcs({ ecs, gpus, instanceType, availabilityZone, stack }: InstanceStatus): Fact[] {
  if (!ecs) return [];
  const { status, runningTasks, pendingTasks, remaining, registered } = ecs;
  const free = [
    ...(gpus ? [`${gpus.free} of ${count(gpus.registered, 'GPU')}`] : []),
    `${vcpus(remaining)} of ${vcpus(registered)} vCPU`,
    `${remaining.memoryMiB} of ${registered.memoryMiB} MiB`,
  ];
  return [
    ['Type', [instanceType, availabilityZone].filter(Boolean).join(' in ')],
    ['ECS', `${status}, ${count(runningTasks, 'task')} running and ${pendingTasks} pending (placeholders included)`],
    ['Remaining', free.join(', ')],
    ['Stack', stack?.state ?? ''],
  ];
}

function fromAttributes({ attributes, ecs }: InstanceStatus): Fact[] {
  if (!attributes || !ecs) return [];
  const reserved = reservedInAttributes(attributes);
  const free = ecs.remaining.memoryMiB;
  const bar = memoryBar([
    { kind: 'tasks', memoryMiB: ecs.registered.memoryMiB - free },
    { kind: 'free', memoryMiB: free },
  ]);
  // What the features publish, such as `gpu=healthy:4/4`.
  const published = Object.entries(attributes)
    .filter(([name, value]) => name.startsWith('hpc.') && !SHOWN_APART.includes(name) && value !== '')
    .map(([name, value]) => `${name.slice('hpc.'.length)}=${value}`);
  return [
    ['Node', attributes[ATTRIBUTES.state] ?? 'unknown'],
    ['Reserved', reserved ? formatAmounts(reserved) : ''],
    ['Memory', `${bar} of what is registered`],
    ['Features', published.sort().join('  ')],
  ];
}

function fromNode({ node, memory }: InstanceStatus, displays: readonly StatusDisplay[]): Fact[] {
  if (!node) return [];
  const { state, tasks, observedAgeMs, reserved } = node;
  const observed = observedAgeMs === undefined ? 'never observed' : `observed ${formatDuration(observedAgeMs)} ago`;
  const own: Fact[] = [
    ['Node', `${state}, ${count(tasks, 'task')}, ${observed}`],
    ...displays.flatMap((display) => display.facts?.(node) ?? []),
    ['Reserved', words(reserved)],
  ];
  if (!memory) return own;
  const { hostMiB, registeredMiB, holders, gaps } = memory;
  const sizes = `${formatMemory(hostMiB)}, of which ${formatMemory(registeredMiB)} is registered`;
  return [
    ...own,
    [
      'Memory',
      gaps.length > 0
        ? { text: `${memoryBar(holders)} gap; ${sizes}`, tint: 'yellow' }
        : `${memoryBar(holders)} ${sizes}`,
    ],
    ['', holders.map((it) => `${markOf(it)} ${it.name} ${formatMemory(it.memoryMiB)}`).join('  ')],
  ];
}

/** What is worth knowing, though nothing is wrong. */
function remarksOn(node: NodeStatus, displays: readonly StatusDisplay[]): string[] {
  const cap = node.taskMemoryCap;
  const falling =
    cap && cap.targetMiB < cap.currentMiB && `, falling to ${formatMemory(cap.targetMiB)} as they use less`;
  return [
    ...node.reservations.flatMap(({ name, detail }) => (detail ? [`"${name}": ${detail}`] : [])),
    ...displays.flatMap((display) => display.notes?.(node) ?? []),
    ...(cap ? [`Its tasks' memory is capped at ${formatMemory(cap.currentMiB)}${falling || ''}.`] : []),
  ];
}

function lease(reservation: ReservationStatus, { displays, now }: StatusView): string {
  const { kind, expiresAt, untilIdle } = reservation;
  if (expiresAt) return `ends ${timeLeft(expiresAt, now)}`;
  if (untilIdle) return 'until idle';
  if (reservation.persisted) return 'persisted';
  const ofFeature = displays.map(({ leaseOf }) => leaseOf?.(reservation)).find(Boolean);
  return ofFeature ?? (kind === 'live' ? 'until released' : '-');
}

function reservationRow(reservation: ReservationStatus, view: StatusView): Cell[] {
  const { name, kind, state } = reservation;
  const [held, wanted] = [words(reservation.held), words(reservation.wanted)];
  return [
    name,
    kind,
    { text: state, tint: state === 'held' ? 'green' : 'yellow' },
    held === wanted ? held : `${held} (wants ${wanted})`,
    lease(reservation, view),
  ];
}

/** All that is known of one instance, but for what needs attention. */
export function instanceDetail(instance: InstanceStatus, view: StatusView, style: Style): string[] {
  const { instanceId, capacity, node } = instance;
  const { displays } = view;
  const title = paint({ text: `Instance ${instanceId}${capacity ? ` of ${capacity}` : ''}`, tint: 'bold' }, style);
  const remarks = (node ? remarksOn(node, displays) : []).map((text, index): Fact => [index ? '' : 'Notes', text]);
  const known = facts(
    [...fromEcs(instance), ...fromAttributes(instance), ...fromNode(instance, displays), ...remarks],
    style,
  );
  const tables = node
    ? [
        { head: RESERVATION_HEAD, rows: node.reservations.map((it) => reservationRow(it, view)) },
        ...displays.flatMap((display) => display.table ?? []).map(({ head, rows }) => ({ head, rows: rows(node) })),
      ]
    : [];
  return [
    [`${title}: ${paint(stateOf(instance), style)}`, known].filter(Boolean).join('\n'),
    ...tables.filter(({ rows }) => rows.length > 0).map(({ head, rows }) => table(head, rows, style)),
  ];
}
