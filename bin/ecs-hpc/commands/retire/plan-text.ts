import type { RetirementStatus } from '../../../../lib/model/protocol';
import { formatDuration } from '../../../../lib/model/quantities';
import type { RetireRequest } from '../../../../lib/model/verbs/core';
import type { Target } from '../../fleet/select/targets';
import { type Style, table } from '../../output/style';
import { count } from '../../output/words';

/** The instances that are already retiring. One that seems to be, and did not answer, has no status. */
export type Retirements = ReadonlyMap<Target, RetirementStatus | undefined>;

/** Each instance's tasks, other than placeholders and daemons. One that has not said has no number. */
export type TaskCounts = ReadonlyMap<Target, number | undefined>;

export interface Circumstances {
  readonly underWay: Retirements;
  readonly tasks: TaskCounts;
  /** How many may be out at once. */
  readonly limit?: number;
}

/** Such as `3 busy nodes`. Nothing, where all are idle. */
function busyNodes(tasks: TaskCounts): string | undefined {
  const { length: mayBeBusy } = [...tasks.values()].filter((number) => number !== 0);
  if (mayBeBusy === 0) return undefined;
  return `${[...tasks.values()].includes(undefined) ? 'up to ' : ''}${count(mayBeBusy, 'busy node')}`;
}

function pace({ replace }: RetireRequest, { tasks, limit }: Circumstances): string {
  if (limit !== undefined) {
    const until = replace ? 'its replacement has joined' : 'it is gone';
    return `At most ${limit} will be out at a time, each until ${until}. Keep this command running until the last has its turn.`;
  }
  const busy = busyNodes(tasks);
  if (!busy) return 'None of them has a task.';
  return `This drains ${busy} at once${tasks.size > 1 ? '; to go a few at a time, pass --max-concurrency' : ''}.`;
}

export function retirementQuestion(tasks: TaskCounts, limit?: number): string {
  const busy = busyNodes(tasks);
  const how = limit !== undefined ? `, ${limit} at a time` : busy && tasks.size > 1 ? `, draining ${busy} at once` : '';
  return `Retire ${count(tasks.size, 'instance')}${how}?`;
}

function fateOfTasks(deadlineMs: number | undefined): string {
  if (deadlineMs === 0) return 'Their tasks are stopped at once.';
  const limit = deadlineMs === undefined ? "the stack's drain timeout" : formatDuration(deadlineMs);
  return `Their tasks may run on for ${limit}; any that are left then are stopped.`;
}

function fateOfGroup(targets: readonly Target[], { replace }: RetireRequest, underWay: Retirements): string {
  if (replace)
    return 'Auto Scaling launches others in their place. Live changes do not carry over, unless they were persisted.';
  const kept = targets.filter((target) => underWay.get(target)?.replace);
  const shrinks = 'down to its minimum; pass --replace to keep its size.';
  if (kept.length === 0) return `The group shrinks by as many, ${shrinks}`;
  const keeps = `Already to be replaced, which stays so: ${kept.map(({ instanceId }) => instanceId).join(', ')}.`;
  const others = targets.length - kept.length;
  return `${keeps} ${others === 0 ? 'The group keeps its size.' : `The group shrinks by the other ${others}, ${shrinks}`}`;
}

/** What `retire` is about to do, for a person to agree to. */
export function retirementPlan(
  targets: readonly Target[],
  request: RetireRequest,
  style: Style,
  circumstances: Circumstances,
): string {
  const { underWay } = circumstances;
  const rows = targets.map(({ instanceId, record, ecs }) => [
    instanceId,
    record.capacity,
    ecs.status,
    String(ecs.runningTasks + ecs.pendingTasks),
  ]);
  return [
    `These instances ${request.dryRun ? 'would' : 'will'} be drained and then terminated:`,
    '',
    table(['INSTANCE', 'CAPACITY', 'ECS', 'TASKS (WITH PLACEHOLDERS)'], rows, { ...style, colour: false }),
    '',
    pace(request, circumstances),
    fateOfTasks(request.deadlineMs),
    ...(underWay.size > 0 ? ['One that is already retiring keeps its deadline, if that is sooner.'] : []),
    fateOfGroup(targets, request, underWay),
    ...([...underWay.values()].includes(undefined) && !request.replace
      ? ['Some may be retiring already, and did not say whether they are to be replaced.']
      : []),
  ].join('\n');
}
