import type { BootStatus, BootStepStatus } from '../../../lib/model/protocol';

/** What the processes of a boot have recorded. */
export interface Recorded {
  /** The boot script's lines: /proc/uptime, and the step that then ended. The first has no step, and is when all began. */
  readonly scriptTimes?: string;
  readonly steps: readonly BootStepStatus[];
  readonly background: readonly BootStepStatus[];
  readonly isBackgroundAlive: boolean;
  readonly hasJoined: boolean;
  readonly joinedMs?: number;
}

function scriptSteps(text = ''): BootStepStatus[] {
  const [began, ...ends] = [...text.matchAll(/^(\d+\.\d+) \S+ (.*)$/gm)].map(([, seconds, name = '']) => ({
    name,
    ms: Math.round(Number(seconds) * 1000),
  }));
  return began ? ends.map(({ name, ms }) => ({ name, startMs: began.ms, endMs: ms, outcome: 'done' })) : [];
}

export function timelineOf(recorded: Recorded): BootStatus {
  const { steps, isBackgroundAlive, hasJoined, joinedMs } = recorded;
  const background = recorded.background.map(
    (step): BootStepStatus => ({
      ...step,
      background: true,
      ...(step.outcome === 'running' && !isBackgroundAlive && { outcome: 'failed', detail: 'its process has ended' }),
    }),
  );
  const preparedMs = Math.max(0, ...steps.map(({ startMs, endMs = startMs }) => endMs));
  // A boot that is run again on a node that has joined has no joining to do.
  const joins = steps.every(({ outcome }) => outcome === 'done') && preparedMs <= (joinedMs ?? preparedMs);
  const joining: BootStepStatus = {
    name: 'joining the cluster',
    startMs: preparedMs,
    endMs: joinedMs,
    outcome: hasJoined ? 'done' : 'running',
  };
  const all = [...scriptSteps(recorded.scriptTimes), ...steps, ...background, ...(joins ? [joining] : [])];
  return { steps: all.sort((a, b) => a.startMs - b.startMs), joinedMs };
}
