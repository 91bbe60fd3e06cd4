import { omissionSentences } from '../../../../lib/model/catalog';
import { parseClaimName } from '../../../../lib/model/claims';
import type { NodeStatus } from '../../../../lib/model/features';
import { OUTDATED_PREFIX } from '../../../../lib/model/leaving';
import { ATTRIBUTES } from '../../../../lib/model/names';
import { type Reason, type StackVerdict, UNSEEN_LAUNCH_CHANGE, withoutAdvice } from '../../fleet/convergence/verdict';
import { unreadableSentences } from '../../fleet/replies/other-releases';
import { waitsToLeave } from '../../fleet/select/targets';
import { sentence, timeLeft } from '../../output/words';
import type { StatusDisplay } from './display';
import type { InstanceStatus } from './instance-status';

/** Worst first. A `notice` is nothing wrong, but costs money or takes an instance away. */
export const SEVERITIES = ['error', 'warning', 'notice'] as const;
export type Severity = (typeof SEVERITIES)[number];

/** What to type about a note. The flags that select its instances are added once the notes are grouped. */
export interface Remedy {
  /** Such as `To replace them`. */
  readonly purpose: string;
  readonly command: string;
  /**
   * - `capacity`: it may be given the whole capacity, since it leaves the other instances as they are.
   * - `each`: only the instances that the note is about.
   * - `first`: one of them is enough.
   */
  readonly reach: 'capacity' | 'each' | 'first';
  /** Whether it would change an instance that the note is not about. If so, it is not given that one's capacity. */
  wouldChange?(other: InstanceStatus): boolean;
  /** Flags that keep it from taking many instances out of service at once. */
  readonly pacing?: string;
}

/** Something about one instance that needs attention. */
export interface InstanceNote {
  readonly severity: Severity;
  readonly message: string;
  /** Notes with the same topic are said once, though their figures differ. @default the message */
  readonly topic?: string;
  readonly remedy?: Remedy;
}

const A_FEW_AT_A_TIME = '--max-concurrency 10%';
const DOCTOR: Remedy = { purpose: 'To look into it', command: 'ecs-hpc doctor', reach: 'capacity' };
const REPLACE: Remedy = {
  purpose: 'To replace',
  command: 'ecs-hpc retire --replace',
  reach: 'each',
  pacing: A_FEW_AT_A_TIME,
};
const REPLACE_OUTDATED: Remedy = {
  purpose: 'To replace',
  command: 'ecs-hpc retire --outdated',
  reach: 'capacity',
  pacing: A_FEW_AT_A_TIME,
};
const ASK: Remedy = { purpose: 'To see why', command: 'ecs-hpc status', reach: 'first' };
const release = (name: string): Remedy => ({
  purpose: 'To end it',
  command: `ecs-hpc release ${name}`,
  reach: 'capacity',
  // Another node may hold the name as a persisted change, or for the tasks that it is draining.
  wouldChange: ({ node }) => node?.reservations.some((each) => each.name === name) ?? true,
});

/** The code, and the names that the message has in quotes. */
const topicOf = (code: string, message: string) => [code, ...(message.match(/"[^"]*"/g) ?? [])].join(' ');

const isRetiring = ({ node, attributes }: InstanceStatus) =>
  node?.retirement !== undefined || attributes?.[ATTRIBUTES.state] === 'retiring';

function fromEcs(instance: InstanceStatus): InstanceNote[] {
  const { ecs } = instance;
  const notes: InstanceNote[] = [];
  if (ecs?.agentConnected === false) {
    const message = 'Its ECS agent is disconnected, so ECS places nothing here.';
    notes.push({ severity: 'error', message, remedy: DOCTOR });
  }
  if (ecs?.status === 'DRAINING' && !isRetiring(instance)) {
    notes.push({ severity: 'notice', message: 'It is DRAINING, so ECS places nothing here.' });
  }
  return notes;
}

function remedyForLack(state: StackVerdict['state'] | undefined, kind: Reason['kind']): Remedy | undefined {
  if (state === 'outdated') return REPLACE_OUTDATED;
  if (kind === 'failed') return { purpose: 'To try again', command: 'ecs-hpc apply', reach: 'capacity' };
  return state === 'converging' && kind === undefined ? ASK : undefined;
}

function fromStack({ stack, node, launchOutdated, launchUnknown }: InstanceStatus): InstanceNote[] {
  // What holds for the whole capacity is said once, and a node with no status has a note of its own.
  const reasons = stack?.reasons.filter(({ code }) => code !== 'outdated-stack' && code !== 'no-status') ?? [];
  const isProblemToo = ({ message }: Reason) => node?.problems.some((problem) => problem.message === message);
  const notes = reasons
    .filter((reason) => !isProblemToo(reason))
    .map(({ code, kind, message }): InstanceNote => {
      const { finding, catchUp } = withoutAdvice(message);
      // A reason that comes from an attribute has no kind.
      const state = kind === undefined ? stack?.state : kind === 'fixed' ? 'outdated' : 'converging';
      return {
        severity: kind === 'failed' ? 'error' : kind === 'working' ? 'notice' : 'warning',
        message: sentence(`${state === 'unknown' ? '' : `${state}: `}${finding}`),
        topic: topicOf(`${state} ${kind} ${code} ${catchUp}`, message),
        remedy: catchUp ? { purpose: 'To catch up', command: catchUp, reach: 'capacity' } : remedyForLack(state, kind),
      };
    });
  if (launchUnknown && launchOutdated && stack?.state !== 'outdated') {
    notes.push({ severity: 'warning', message: sentence(UNSEEN_LAUNCH_CHANGE) });
  }
  return notes;
}

function fromAttributes(instance: InstanceStatus, displays: readonly StatusDisplay[]): InstanceNote[] {
  const { attributes } = instance;
  if (!attributes) return [];
  const state = attributes[ATTRIBUTES.state];
  const failures = displays.flatMap(({ failureIn }) => failureIn?.(attributes) ?? []);
  const notes = failures.map((message): InstanceNote => ({ severity: 'error', message, remedy: ASK }));
  if (!state) {
    const message = 'Its agent has published no state. It may be starting, stopped, or out of attribute room.';
    notes.push({ severity: 'warning', message, remedy: DOCTOR });
  } else if (state === 'retiring') {
    notes.push({ severity: 'notice', message: 'It is retiring.' });
  } else if (state !== 'ready' && failures.length === 0) {
    notes.push({ severity: 'error', message: `Its agent says that it is ${state}.`, remedy: ASK });
  }
  if (waitsToLeave(instance)) {
    const message = 'It would leave by itself, and waits for room under maxUnavailablePercent.';
    notes.push({ severity: 'notice', message });
  }
  return notes;
}

function fromMemory({ memory }: InstanceStatus): InstanceNote[] {
  return (memory?.gaps ?? []).map(({ code, message }) => ({
    severity: 'warning',
    message: sentence(code === 'not-held' ? `reservation ${message}` : message),
    topic: topicOf(code, message),
    remedy: code === 'registration-differs' ? REPLACE : undefined,
  }));
}

function onLeaving({ retirement, leaving, keptBusy, reservations }: NodeStatus, now: number): InstanceNote[] {
  const notes: InstanceNote[] = [];
  if (retirement) {
    const { reason, phase, openEnded, deadline, replace } = retirement;
    const [start, end] = [`Retiring (${reason}): ${phase}`, `${replace ? 'to be' : 'not to be'} replaced.`];
    const message = `${start}, ${openEnded ? 'no deadline' : `deadline ${timeLeft(deadline, now)}`}, ${end}`;
    notes.push({ severity: 'notice', message, topic: `${start} ${end}` });
  }
  if (leaving?.message.startsWith(OUTDATED_PREFIX)) {
    // Another note says that it is outdated, and why.
    notes.push({ severity: 'notice', message: `Not replaced yet: ${leaving.message.slice(OUTDATED_PREFIX.length)}.` });
  } else if (leaving && leaving.cause !== 'fault') {
    const { cause, phase, message } = leaving;
    notes.push({ severity: 'notice', message: `Leaving (${phase}): ${message}.`, topic: `leaving ${cause} ${phase}` });
  }
  if (!keptBusy || retirement) return notes;
  for (const { name, kind, persisted } of reservations) {
    if (kind !== 'live' || persisted) continue;
    // One with an owner, such as a pool's, ends with its owner.
    const isOwned = parseClaimName(name)?.owner !== undefined;
    notes.push({
      severity: 'notice',
      message: `Live reservation "${name}" keeps it from being scaled in, until it ends or is released.`,
      remedy: isOwned ? undefined : release(name),
    });
  }
  return notes;
}

function fromNode(node: NodeStatus, displays: readonly StatusDisplay[], now: number): InstanceNote[] {
  const warnings = [...omissionSentences(node), ...displays.flatMap((display) => display.warnings?.(node) ?? [])];
  // ECS stops the DAEMON service's placeholder on an instance that drains.
  const problems = node.problems.filter(({ code }) => !(node.retirement && code === 'standing-placeholder-missing'));
  return [
    ...problems.map(
      ({ code, message }): InstanceNote => ({
        severity: 'error',
        message: `${code}: ${message}`,
        topic: topicOf(code, message),
        remedy: DOCTOR,
      }),
    ),
    ...warnings.map((message): InstanceNote => ({ severity: 'warning', message })),
    ...onLeaving(node, now),
  ];
}

export function notesOn(instance: InstanceStatus, displays: readonly StatusDisplay[], now: number): InstanceNote[] {
  const { outcome, code, message, node, ecs, capacity, attributes, unreadable } = instance;
  const hasFailed = outcome === 'failed' || (!node && !attributes);
  const remedy = ecs && capacity ? DOCTOR : undefined;
  return [
    ...(hasFailed ? [{ severity: 'error', message: sentence(message), topic: code, remedy } as const] : []),
    ...unreadableSentences(unreadable).map((text): InstanceNote => ({ severity: 'warning', message: text })),
    ...fromEcs(instance),
    ...fromAttributes(instance, displays),
    // What a retiring node lacks goes with it.
    ...(isRetiring(instance) ? [] : [...fromStack(instance), ...fromMemory(instance)]),
    ...(node ? fromNode(node, displays, now) : []),
  ];
}
