import { formatTime } from '../../../lib/model/quantities';
import { RESERVE } from '../../../lib/model/verbs/core';
import {
  exitCodeOf,
  type InstanceResult,
  type Outcome,
  overallOutcome,
  resultOfFailure,
} from '../fleet/instance-result';
import { byCapacityAndId, type NonTarget } from '../fleet/select/targets';
import type { Report } from './report';
import { type Style, type Tint, table } from './style';
import { count } from './words';

export interface ChangeRun {
  readonly command: string;
  readonly cluster: string;
  readonly name?: string;
  readonly issuedAt?: number;
  readonly dryRun?: boolean;
  /** Something that the results cannot be relied on for. */
  readonly warning?: string;
}

const TINTS: Record<Outcome, Tint> = {
  done: 'green',
  waiting: 'yellow',
  refused: 'red',
  failed: 'red',
  skipped: 'dim',
};

function summarize(run: ChangeRun, results: readonly InstanceResult[]): string {
  const tally = Object.keys(TINTS).flatMap((outcome) => {
    const { length } = results.filter((result) => result.outcome === outcome);
    return length > 0 ? [`${length} ${outcome}`] : [];
  });
  const summary =
    results.length === 0
      ? `The capacity has no instances, so there is nothing to ${run.command}.`
      : `${count(results.length, 'instance')}: ${tally.join(', ')}.`;
  if (run.dryRun) return `${summary} This was a dry run: nothing was changed.`;
  if (!results.some(({ outcome }) => outcome === 'waiting')) return summary;
  const follow =
    run.command === RESERVE.name ? 'add --wait to stay until it is held' : 'follow it with `ecs-hpc status`';
  return `${summary} A waiting node carries on by itself; ${follow}.`;
}

export function resultTable(instances: readonly InstanceResult[], style: Style): string {
  const rows = instances.map((result) => [
    result.instanceId,
    result.capacity ?? '-',
    { text: result.outcome, tint: TINTS[result.outcome] },
    result.message,
  ]);
  return table(['INSTANCE', 'CAPACITY', 'OUTCOME', 'DETAIL'], rows, style);
}

export function changeReport(
  run: ChangeRun,
  nonTargets: readonly NonTarget[],
  results: readonly InstanceResult[],
  style: Style,
  remark?: string,
): Report {
  const instances = [...results, ...nonTargets.map(resultOfFailure)].sort(byCapacityAndId);
  const message = [summarize(run, instances), remark].filter(Boolean).join(' ');
  return {
    exitCode: exitCodeOf(instances),
    json: {
      outcome: overallOutcome(instances),
      message,
      ...run,
      issuedAt: run.issuedAt === undefined ? undefined : formatTime(run.issuedAt),
      dryRun: run.dryRun ?? false,
      instances,
    },
    text: instances.length === 0 ? message : `${resultTable(instances, style)}\n\n${message}`,
  };
}
