import { MAX_DURATION_MS } from '../../quantities';
import { DURATION, isWholeNumber, NAME_FORM, ORDERED_CHANGE } from '../../verbs/values';
import { defineVerb, MINUTE_MS, type RequestOf, type ValueType } from '../../verbs/verb';
import { checkPartitionName, SHARED } from './spec';

const PARTITION_NAME: ValueType<string> = {
  label: 'name',
  parse: checkPartitionName,
  spell: String,
  accepts: (value) => typeof value === 'string' && NAME_FORM.test(value) && value.toLowerCase() !== SHARED,
};

const LOAN_DURATION: ValueType<number> = { ...DURATION, accepts: isWholeNumber(1, MAX_DURATION_MS) };

const name = {
  kind: 'name',
  type: PARTITION_NAME,
  help: "the partition's name",
  description: 'The name of the partition, such as nightly.',
} as const;

const COMMON = { enabledBy: 'lendToPartitions', patienceMs: 3 * MINUTE_MS, ecsCost: 'placeholders' } as const;

export const PARTITION_ASSIGN = defineVerb({
  name: 'partition-assign',
  help: "take only the partition's jobs from now on, and stay out of scale-in",
  description: "Lend an instance to a partition: it takes only that partition's jobs, and is kept from scale-in.",
  parameters: {
    name,
    for: { kind: 'value', type: LOAN_DURATION, field: 'forMs', help: 'end the loan after this long, such as 30h' },
    ...ORDERED_CHANGE,
  },
  ...COMMON,
});

export const PARTITION_RELEASE = defineVerb({
  name: 'partition-release',
  help: 'take shared jobs again',
  description: 'Take a lent instance back from a partition.',
  parameters: { name, ...ORDERED_CHANGE },
  ...COMMON,
});

export const PARTITION_VERBS = [PARTITION_ASSIGN, PARTITION_RELEASE] as const;

export type PartitionRequest = RequestOf<(typeof PARTITION_VERBS)[number]> & { readonly forMs?: number };
