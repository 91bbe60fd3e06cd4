import type { RetirementStatus } from '../../../../lib/model/protocol';
import { formatDuration } from '../../../../lib/model/quantities';
import type { RetireRequest } from '../../../../lib/model/verbs/core';
import type { Target } from '../../fleet/select/targets';
import { type Style, table } from '../../output/style';

/** The instances that are already retiring. One that seems to be, and did not answer, has no status. */
export type Retirements = ReadonlyMap<Target, RetirementStatus | undefined>;

function fateOfTasks(deadlineMs: number | undefined): string {
  if (deadlineMs === 0) return 'Their tasks are stopped at once.';
  const limit = deadlineMs === undefined ? "the stack's drain timeout" : formatDuration(deadlineMs);
  return `Their tasks may run on for ${limit}; any that are left then are stopped.`;
}

function fateOfGroup(targets: readonly Target[], { replace }: RetireRequest, underWay: Retirements): string {
  if (replace) return 'Auto Scaling launches others in their place. Live reservations do not carry over.';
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
  underWay: Retirements = new Map(),
): string {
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
    fateOfTasks(request.deadlineMs),
    ...(underWay.size > 0 ? ['One that is already retiring keeps its deadline, if that is sooner.'] : []),
    fateOfGroup(targets, request, underWay),
    ...([...underWay.values()].includes(undefined) && !request.replace
      ? ['Some may be retiring already, and did not say whether they are to be replaced.']
      : []),
  ].join('\n');
}
