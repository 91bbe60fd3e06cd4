import { NAME_PATTERN } from '../names';
import {
  CPU_UNITS_PER_VCPU,
  formatTime,
  MAX_AMOUNT,
  MAX_DURATION_MS,
  MIN_CPU_UNITS,
  MIN_MEMORY_MIB,
  parseCpu,
  parseDuration,
  parseMemory,
  parseTime,
} from '../quantities';
import type { Parameter, ValueType } from './verb';

/* The kinds of value, and the parameters, that several verbs have. */

/** The latest time that a `Date` can hold, and so that a reply can show. */
const LATEST_TIME_MS = 8.64e15;

export const isWholeNumber = (least: number, most: number) => (value: unknown) =>
  Number.isInteger(value) && (value as number) >= least && (value as number) <= most;

/** Text that `parse` checks, and that a request must have in the form of `pattern`. */
export function text(label: string, pattern: RegExp, parse: (text: string) => string): ValueType<string> {
  return { label, parse, spell: String, accepts: (value) => typeof value === 'string' && pattern.test(value) };
}

export const NAME_FORM = new RegExp(NAME_PATTERN);

export const MEMORY: ValueType<number> = {
  label: 'size',
  parse: parseMemory,
  spell: (mib) => `${mib}MiB`,
  accepts: isWholeNumber(MIN_MEMORY_MIB, MAX_AMOUNT),
};

export const CPU: ValueType<number> = {
  label: 'amount',
  parse: parseCpu,
  // A small bare number is refused as ambiguous. Dividing by a power of two loses nothing.
  spell: (units) => (units < MIN_CPU_UNITS ? `${units / CPU_UNITS_PER_VCPU}vcpu` : String(units)),
  accepts: isWholeNumber(1, MAX_AMOUNT),
};

export const DURATION: ValueType<number> = {
  label: 'duration',
  parse: (text) => parseDuration(text),
  spell: (ms) => (ms % 1000 === 0 ? `${ms / 1000}s` : `${ms}ms`),
  accepts: isWholeNumber(0, MAX_DURATION_MS),
};

export const SWITCH: ValueType<boolean> = {
  label: '',
  parse: (text) => text === 'true',
  spell: String,
  accepts: (value) => typeof value === 'boolean',
};

export const DRY_RUN = {
  kind: 'switch',
  type: SWITCH,
  help: 'check the change, but do not make it',
  description: 'Say what would happen, and change nothing.',
} as const satisfies Parameter;

export const PERSIST = {
  kind: 'switch',
  type: SWITCH,
  help: 'with --capacity: store the change, so that later instances get it too',
  description: 'Store the change for the whole capacity, so that later instances get it too.',
} as const satisfies Parameter;

/** The last parameters of a change to something named. The CLI supplies both itself. */
export const ORDERED_CHANGE = {
  issuedAt: {
    kind: 'value',
    type: { label: 'time', parse: parseTime, spell: formatTime, accepts: isWholeNumber(0, LATEST_TIME_MS) },
    help: 'when the change was decided; the newest for a name wins (default: now)',
    description:
      'When the request was made, such as 2027-01-31T09:30:00Z. It keeps a late request from undoing a newer one.',
  },
  dryRun: DRY_RUN,
} as const satisfies Record<string, Parameter>;
