import { EXIT_CODES } from '../../../../lib/model/protocol';
import { formatAmounts, formatMemory } from '../../../../lib/model/quantities';
import { shellWord } from '../../../../lib/model/shell-quoting';
import type { Selection } from '../../fleet/select/selection';
import { commandLine, profileAndRegion } from '../../output/command-line';
import { Failure } from '../../output/failure';
import type { Report } from '../../output/report';
import { type Style, type Tint, table } from '../../output/style';
import { count, printable } from '../../output/words';
import type { RunPlan, TaskShape } from './plan';
import { type TaskResult, taskIdOf, WAITS_FOR_INSTANCE } from './task-result';

export interface Run {
  readonly selection: Selection;
  readonly plan: RunPlan;
  /** How many tasks were asked for. */
  readonly count: number;
  readonly dryRun?: boolean;
  /** In a dry run: how many would find no room now. */
  readonly mustWait?: number;
  readonly startedBy?: string;
  readonly tasks: readonly TaskResult[];
  /** How many more were asked of ECS in a call that has not returned. */
  readonly unanswered?: number;
  /** Why some were not started, or could not be followed. */
  readonly failure?: Failure;
  /** With `--wait`. */
  readonly waited?: boolean;
  /** Why some have no instance yet. */
  readonly holdUp?: string;
}

export const TINTS: Record<TaskResult['outcome'], Tint> = { done: 'green', started: 'yellow', failed: 'red' };

export function shapeOf({ job, memory, memoryLimit, cpu }: TaskShape): string {
  const ceiling = memoryLimit > memory ? `, up to ${formatMemory(memoryLimit)}` : '';
  const gpus = job.gpuCount > 0 ? `, ${count(job.gpuCount, 'GPU')}` : '';
  return `"${job.job}" (${formatAmounts({ memory, cpu })}${ceiling}${gpus}) on capacity "${job.capacity}"`;
}

/** The fields of the JSON that say what each task is. */
export function shapeFields({ job: { job, capacity, partition, gpuCount, logGroup }, ...size }: TaskShape) {
  const sizes = { memoryMiB: size.memory, memoryLimitMiB: size.memoryLimit, cpuUnits: size.cpu };
  return { job, capacity, partition, ...sizes, gpuCount, logGroup };
}

const LONG_WAITS =
  "ECS stops a task that has waited 10 to 30 minutes; with the profile's addQueue(), it would be started again.";

function summarize(run: Run): string {
  const { plan, tasks, failure, holdUp, unanswered, startedBy } = run;
  const asked = `${count(run.count, 'task')} of ${shapeOf(plan)}`;
  if (run.dryRun) {
    const wait = run.mustWait ? ` ${run.mustWait} would wait for an instance. ${LONG_WAITS}` : '';
    return `Would start ${asked}.${wait} This was a dry run: nothing was changed.`;
  }
  const unplaced = tasks.filter(({ message }) => message === WAITS_FOR_INSTANCE).length;
  const tally = (outcome: TaskResult['outcome']) => tasks.filter((task) => task.outcome === outcome).length;
  const unfinished = tally('started') > 0 ? `, ${tally('started')} not finished (they carry on)` : '';
  const mayCarryOn = tally('started') > 0 || unanswered || failure;
  return [
    `Started ${tasks.length < run.count ? `${tasks.length} of ` : ''}${asked}.`,
    unanswered && `Up to ${unanswered} more may have started.`,
    run.waited && tasks.length > 0 && `${tally('done')} done, ${tally('failed')} failed${unfinished}.`,
    holdUp ?? (unplaced > 0 && `${unplaced} ${unplaced === 1 ? 'has' : 'have'} no instance yet.`),
    unplaced > 0 && LONG_WAITS,
    failure && `The run was cut short: ${failure.message}.`,
    mayCarryOn && `To find its tasks: ${commandLine(`aws ecs list-tasks --started-by ${startedBy}`, run.selection)}.`,
  ]
    .filter(Boolean)
    .join(' ');
}

/** The first failed task's exit code, provided that a shell can tell it from success. */
function exitCodeOf({ tasks, failure, waited }: Run): number {
  const failed = tasks.find(({ outcome }) => outcome === 'failed');
  if (failed) return (failed.exitCode ?? 0) % 256 || EXIT_CODES.refused;
  if (failure) return EXIT_CODES.refused;
  return waited && tasks.some(({ outcome }) => outcome === 'started') ? EXIT_CODES.waiting : EXIT_CODES.done;
}

function taskTable(tasks: readonly TaskResult[], style: Style): string {
  const rows = tasks.map(({ taskArn, status, outcome, message }) => [
    taskIdOf(taskArn),
    status,
    { text: outcome, tint: TINTS[outcome] },
    message,
  ]);
  return table(['TASK', 'STATUS', 'OUTCOME', 'DETAIL'], rows, style);
}

/** For a run that a signal or a failure ended. The summary goes to stderr, since Ctrl-C also ends whatever reads stdout. */
export function cutShortReport(soFar: Run, cause: Failure, style: Style): Report {
  const causes = [soFar.failure?.message, cause.message].filter(Boolean).join('; ');
  const run = { ...soFar, failure: new Failure(cause.code, causes) };
  const { exitCode, json } = runReport(run, style);
  const message = summarize(run);
  return {
    exitCode,
    json: { ...json, instances: [] },
    text: run.tasks.length > 0 ? taskTable(run.tasks, style) : undefined,
    complaint: message,
    leftBehind: message,
  };
}

export function runReport(run: Run, style: Style): Report {
  const { selection, plan, tasks, failure, startedBy } = run;
  const { logGroup } = plan.job;
  const exitCode = exitCodeOf(run);
  const hasFailed = failure !== undefined || tasks.some(({ outcome }) => outcome === 'failed');
  const unfailed = exitCode === EXIT_CODES.done ? 'done' : 'waiting';
  const message = summarize(run);
  const tail = logGroup && `aws logs tail ${shellWord(logGroup)} --follow${profileAndRegion(selection)}`;
  const logs = tail && tasks.length > 0 ? `\nOutput: ${tail}` : '';
  return {
    exitCode,
    json: {
      outcome: hasFailed ? 'failed' : unfailed,
      code: failure?.code,
      message,
      command: 'run',
      cluster: selection.cluster,
      ...shapeFields(plan),
      dryRun: run.dryRun ?? false,
      count: run.count,
      startedBy,
      tasks,
    },
    text: `${tasks.length > 0 ? `${taskTable(tasks, style)}\n\n` : ''}${printable(message)}${logs}`,
  };
}
