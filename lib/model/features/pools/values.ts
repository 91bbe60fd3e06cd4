import { InputError, parseMemory, quote } from '../../quantities';
import { isWholeNumber, MEMORY, NAME_FORM, SWITCH, text } from '../../verbs/values';
import type { ValueType } from '../../verbs/verb';
import { checkSourceVersion } from './source';
import {
  checkPoolName,
  MAX_KEPT_VERSIONS,
  MAX_MODE,
  MAX_OWNER_ID,
  NUMA_PATTERN,
  parseMode,
  STORAGE_KINDS,
  type StorageKind,
} from './spec';

/* The kinds of value that only the pools' verbs have. */

export const POOL_NAME = text('name', NAME_FORM, checkPoolName);

export const POOL_SIZE: ValueType<number> = {
  ...MEMORY,
  parse(given) {
    if (!/^[0.]+ *[a-z]*$/i.test(given.trim())) return parseMemory(given);
    throw new InputError(`size ${quote(given)} is zero; give a positive size, or delete the pool`);
  },
};

export const ownerId = (what: 'uid' | 'gid'): ValueType<number> => ({
  label: 'id',
  parse(given) {
    if (/^\d+$/.test(given) && Number(given) <= MAX_OWNER_ID) return Number(given);
    throw new InputError(`${what} ${quote(given)} is not a numeric id; give a number from 0 to ${MAX_OWNER_ID}`);
  },
  spell: String,
  accepts: isWholeNumber(0, MAX_OWNER_ID),
});

export const MODE: ValueType<number> = {
  label: 'octal',
  parse: parseMode,
  spell: (mode) => mode.toString(8).padStart(4, '0'),
  accepts: isWholeNumber(0, MAX_MODE),
};

export const HUGE_PAGES: ValueType<boolean> = {
  ...SWITCH,
  label: 'true|false',
  parse(given) {
    if (given === 'true' || given === 'false') return given === 'true';
    throw new InputError(`huge pages ${quote(given)} is not understood; give true or false`);
  },
};

export const NUMA_POLICY = text('policy', NUMA_PATTERN, (given) => {
  if (NUMA_PATTERN.test(given)) return given;
  throw new InputError(`NUMA policy ${quote(given)} is not understood; give interleave, or nodes like bind:0,1`);
});

export const VERSION_LABEL = text('label', NAME_FORM, checkSourceVersion);

export const STORAGE: ValueType<StorageKind> = {
  label: 'kind',
  parse(given) {
    const kind = STORAGE_KINDS.find((each) => each === given);
    if (kind) return kind;
    throw new InputError(`storage ${quote(given)} is not understood; give one of ${STORAGE_KINDS.join(', ')}`);
  },
  spell: String,
  accepts: (value) => STORAGE_KINDS.some((each) => each === value),
};

const isVersionCount = isWholeNumber(1, MAX_KEPT_VERSIONS);

export const VERSION_COUNT: ValueType<number> = {
  label: 'count',
  parse(given) {
    if (/^\d+$/.test(given) && isVersionCount(Number(given))) return Number(given);
    throw new InputError(
      `cannot keep ${quote(given)} versions; give a number from 1 to ${MAX_KEPT_VERSIONS}, which counts the current one`,
    );
  },
  spell: String,
  accepts: isVersionCount,
};
