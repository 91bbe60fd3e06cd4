import { checkName } from '../names';
import { formatAmounts, formatDuration, InputError, parseDuration } from '../quantities';
import { CPU, DRY_RUN, DURATION, MEMORY, NAME_FORM, ORDERED_CHANGE, PERSIST, SWITCH, text } from './values';
import { defineVerb, MINUTE_MS, type PersistedKind, type RequestOf } from './verb';

/* The verbs that every capacity has. */

export const MAX_APPLY_WAIT_MS = 120 * MINUTE_MS;

const name = {
  kind: 'name',
  type: text('name', NAME_FORM, (given) => checkName('reservation name', given)),
  help: "the reservation's name",
  description: 'The name of the reservation, such as cache.',
} as const;

const RESERVATION: PersistedKind = {
  noun: 'reservation',
  heldBy: 'reserve',
  endedBy: 'release',
  after: (_before, { verb, memory, cpu }) => (verb === 'release' ? undefined : { memory, cpu }),
  describe: ({ memory = 0, cpu = 0 }) => formatAmounts({ memory: Number(memory), cpu: Number(cpu) }),
};

export const STATUS = defineVerb({
  name: 'status',
  help: 'show what the node holds, as last observed',
  description: 'Report what an instance holds. Changes nothing.',
  parameters: {},
  isReadOnly: true,
  patienceMs: 1.5 * MINUTE_MS,
  ecsCost: 'none',
});

/** Amounts are absolute, so leaving one out gives back whatever the name held of it. */
export const RESERVE = defineVerb({
  name: 'reserve',
  help: 'hold memory or CPU on running instances, or resize what a name holds',
  description: 'Make or resize a live reservation of memory and CPU.',
  parameters: {
    name,
    memory: {
      kind: 'value',
      type: MEMORY,
      whenAbsent: 0,
      help: 'the whole amount to hold, such as 25GiB',
      description: 'All the memory to hold under this name, such as 25GiB.',
    },
    cpu: {
      kind: 'value',
      type: CPU,
      whenAbsent: 0,
      help: 'the whole amount to hold, such as 2vcpu or 2048',
      description: 'All the CPU to hold under this name, such as 2vcpu or 2048.',
    },
    for: {
      kind: 'value',
      type: DURATION,
      field: 'forMs',
      help: 'end it after this long, such as 6h',
      description: 'Release it after this long, such as 6h.',
    },
    untilIdle: {
      kind: 'switch',
      type: SWITCH,
      help: 'end it once the instance has no tasks',
      description: 'Release it when the instance has no more tasks.',
    },
    now: {
      kind: 'switch',
      type: SWITCH,
      help: 'on each instance, hold all of it at once or change nothing',
      description: 'Refuse, rather than wait, if there is no room for all of it.',
    },
    persist: PERSIST,
    ...ORDERED_CHANGE,
  },
  persistedAs: RESERVATION,
  patienceMs: 3 * MINUTE_MS,
  ecsCost: 'placeholders',
  growth: ({ memory, cpu }) => ({ memory, cpu }),
  check({ name, memory, cpu, forMs, untilIdle, now, persist }) {
    if (memory === 0 && cpu === 0) {
      throw new InputError(
        `reservation "${name}" has no size; give memory (such as 25GiB), CPU (such as 2vcpu) or both`,
      );
    }
    if (forMs !== undefined && untilIdle) {
      throw new InputError(`reservation "${name}" has two leases; give a duration or until-idle, not both`);
    }
    if (persist && (forMs !== undefined || untilIdle)) {
      throw new InputError(
        `a persisted reservation lasts until it is released, so "${name}" cannot have a lease; leave one of the two out`,
      );
    }
    if (persist && now) {
      throw new InputError(
        `a persisted reservation waits for room on every instance, so "${name}" cannot be all-or-nothing; ` +
          'leave one of the two out',
      );
    }
  },
});

export const RELEASE = defineVerb({
  name: 'release',
  help: 'give a live reservation back to the scheduler',
  description: 'End a live reservation.',
  parameters: { name, persist: PERSIST, ...ORDERED_CHANGE },
  persistedAs: RESERVATION,
  patienceMs: 3 * MINUTE_MS,
  ecsCost: 'placeholders',
});

export const RETIRE = defineVerb({
  name: 'retire',
  help: 'drain instances, let their tasks end, and terminate them',
  description: 'Drain an instance, then terminate it.',
  parameters: {
    deadline: {
      kind: 'value',
      type: { ...DURATION, parse: (given: string) => parseDuration(given, { allowZero: true }) },
      field: 'deadlineMs',
      help: "how long tasks may run on (default: the stack's drain timeout)",
      description: "How long tasks may run on, such as 2h. The default is the stack's drainTimeout.",
    },
    replace: {
      kind: 'switch',
      type: SWITCH,
      help: 'launch others in their place; without it the group shrinks',
      description: 'Have Auto Scaling launch another instance in its place.',
    },
    dryRun: DRY_RUN,
  },
  patienceMs: 3 * MINUTE_MS,
  ecsCost: 'placeholders',
});

/** Its document also passes the stack's build of the agent. The command does the work, since it restarts the daemon. */
export const UPGRADE = defineVerb({
  name: 'upgrade',
  help: "move running nodes to the stack's agent, one first and then in batches",
  description: "Move an instance to the stack's version of the agent.",
  parameters: { dryRun: DRY_RUN },
  patienceMs: 15 * MINUTE_MS,
  ecsCost: 'reads',
});

/** Its document upgrades the agent first, and passes the stack's spec. The command does the work, as for `upgrade`. */
export const APPLY = defineVerb({
  name: 'apply',
  help: "give running nodes the stack's agent and spec, as a deploy does",
  description: "Give an instance the stack's agent, and all of the stack's spec that disturbs no task.",
  parameters: {
    within: {
      kind: 'value',
      type: DURATION,
      field: 'withinMs',
      help: 'stay this long while the node is still working on it, such as 10m',
      description: 'Stay this long, at most, while the node is still working on it, such as 10m.',
    },
    dryRun: DRY_RUN,
  },
  patienceMs: 15 * MINUTE_MS,
  ecsCost: 'placeholders',
  check({ withinMs = 0 }) {
    if (withinMs <= MAX_APPLY_WAIT_MS) return;
    throw new InputError(`a node waits at most ${formatDuration(MAX_APPLY_WAIT_MS)} for its spec; give a shorter time`);
  },
});

/** Every stack has had the documents of these. */
export const FIRST_VERBS = [STATUS, RESERVE, RELEASE, RETIRE, UPGRADE] as const;
export const CORE_VERBS = [...FIRST_VERBS, APPLY] as const;

export type ReserveRequest = RequestOf<typeof RESERVE>;
export type ReleaseRequest = RequestOf<typeof RELEASE>;
export type RetireRequest = RequestOf<typeof RETIRE>;
