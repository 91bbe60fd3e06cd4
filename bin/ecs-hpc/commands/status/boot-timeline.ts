import type { BootStatus, BootStepStatus } from '../../../../lib/model/protocol';
import { formatDuration } from '../../../../lib/model/quantities';
import { type Cell, paint, type Style, table } from '../../output/style';
import { count } from '../../output/words';
import type { StatusSection } from './display';
import type { InstanceStatus } from './instance-status';

const BAR_WIDTH = 32;
const MARKS = { awaited: '#', background: '=', running: '>' };
/** A step that is over as soon as this had nothing to do, such as the wait for GPUs on a node without any. */
const INSTANT_MS = 20;

export const BOOT_SECTION: StatusSection = {
  flag: 'boot',
  help: "also draw the timeline of each instance's boot",
  subject: 'how they booted',
  draw: (instances, style) => instances.flatMap((instance) => timeline(instance, style)),
};

function timeline({ instanceId, node, agentOutdated, unreadable }: InstanceStatus, style: Style): string[] {
  if (!node) return [];
  const title = paint({ text: `Boot of ${instanceId}`, tint: 'bold' }, style);
  if (!node.boot) {
    if (unreadable?.some(({ part }) => part.startsWith('status.boot')))
      return [`${title}: this ecs-hpc cannot read it.`];
    const fix = agentOutdated
      ? 'Run ecs-hpc upgrade, and its next boot will be'
      : "Once the stack and the node's agent are upgraded, its next boot will be";
    return [`${title}: not timed, since it booted with an older agent. ${fix}.`];
  }
  const { joinedMs } = node.boot;
  const summary = joinedMs === undefined ? 'no join is recorded' : `joined ${formatDuration(joinedMs)} after power-on`;
  const omitted = node.omitted?.find(({ part }) => part === 'boot.steps');
  const rows = rowsOf(node.boot);
  return [
    [
      `${title}: ${summary}`,
      ...(rows.length > 0 ? [table(['STEP', 'BEGAN', 'TOOK', 'TIMELINE', 'OUTCOME'], rows, style)] : []),
      ...(omitted ? [`The status had no room for ${count(omitted.count, 'step')}.`] : []),
    ].join('\n'),
  ];
}

function rowsOf({ steps }: BootStatus): Cell[][] {
  const shown = steps.filter(
    ({ startMs, endMs = Infinity, outcome, background }) =>
      background || outcome !== 'done' || endMs - startMs > INSTANT_MS,
  );
  const first = Math.min(...shown.map(({ startMs }) => startMs));
  const last = Math.max(first + 1, ...shown.map(({ startMs, endMs = startMs }) => endMs));
  const columnOf = (ms: number) => Math.round(((ms - first) / (last - first)) * BAR_WIDTH);
  return shown.map((step) => [
    step.name,
    formatDuration(step.startMs),
    step.endMs === undefined ? '-' : formatDuration(step.endMs - step.startMs),
    barOf(step, columnOf),
    outcomeOf(step),
  ]);
}

function barOf({ startMs, endMs, outcome, background }: BootStepStatus, columnOf: (ms: number) => number): string {
  const isRunning = outcome === 'running';
  const from = Math.min(columnOf(startMs), BAR_WIDTH - 1);
  const to = Math.max(from + 1, isRunning ? BAR_WIDTH : columnOf(endMs ?? startMs));
  const bar = (background ? MARKS.background : MARKS.awaited).repeat(to - from);
  return `|${(' '.repeat(from) + bar).padEnd(BAR_WIDTH)}${isRunning ? MARKS.running : '|'}`;
}

function outcomeOf({ outcome, background, detail }: BootStepStatus): Cell {
  const text = `${outcome}${background ? ', in the background' : ''}${detail ? `: ${detail}` : ''}`;
  return { text, tint: outcome === 'done' ? undefined : 'yellow' };
}
