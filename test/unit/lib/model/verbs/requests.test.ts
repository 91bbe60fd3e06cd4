import * as fc from 'fast-check';
import { REVISION_PARAMETER } from '../../../../../lib/model/association';
import { ALL_VERBS } from '../../../../../lib/model/catalog';
import { InputError } from '../../../../../lib/model/quantities';
import { RESERVE } from '../../../../../lib/model/verbs/core';
import {
  documentNameOf,
  documentParameters,
  parseDocumentFlags,
  parseRequest,
  validateRequest,
  verbNameOf,
} from '../../../../../lib/model/verbs/requests';
import type { Parameter, Verb } from '../../../../../lib/model/verbs/verb';
import { documentContent } from '../../../../../lib/node/document-content';

const SAMPLING = { seed: 7, numRuns: 400 };
const SETTINGS = { capacity: 'gpu', startupTimeoutMs: 1000, agent: { source: 's3://a/b', sha256: 'c', build: 'd' } };

const freeText = fc.string({ unit: 'grapheme', minLength: 1, maxLength: 4 });
const word = fc.oneof(freeText, fc.stringMatching(/^[a-c '"%$;{}-]{1,8}$/));

/** What people type, of every kind. Each parameter gets those that it can parse, so a new verb needs no list of its own. */
const TEXTS = fc.sample(
  fc.oneof(
    fc.stringMatching(/^[a-z0-9][\w.-]{0,12}$/),
    fc.stringMatching(/^[1-9]\d{0,3}(\.(5|25))? ?(MiB|GiB)$/),
    fc.stringMatching(/^(0\.0625|0\.5|[1-9])vcpu$/),
    fc.stringMatching(/^(0|[1-9]\d{0,2})(ms|s|m|h|d)$/),
    fc.stringMatching(/^[0-7]{1,4}$/),
    fc.constantFrom('memory', 'instance-store', 'ipc-namespace', '1', '2'),
    fc.constantFrom('true', 'false', 'interleave', 'bind:0,1', 'registry.example.com/loader:1', 's3://bucket'),
    fc.integer({ min: 0, max: 2 ** 41 }).map((ms) => new Date(ms).toISOString()),
    word.map((key) => `s3://bucket/${key}`),
  ),
  { ...SAMPLING, numRuns: 1000 },
);

/** Nothing if the input is refused. */
function unlessRefused<T>(read: () => T): T[] {
  try {
    return [read()];
  } catch (error) {
    if (error instanceof InputError) return [];
    throw error;
  }
}

function typedValue({ kind, type }: Parameter): fc.Arbitrary<unknown> {
  if (kind === 'switch') return fc.constantFrom(true, undefined);
  if (kind === 'words') return fc.array(word, { maxLength: 3 });
  const text = fc.constantFrom(...TEXTS.filter((each) => unlessRefused(() => type.parse(each)).length > 0));
  return kind === 'name' ? text : fc.option(text, { nil: undefined, freq: 3 });
}

/** What the agent's flags are once the document's script has passed its parameters on. */
function flagsFrom(verb: Verb, sent: Record<string, string>) {
  const flags = Object.entries(verb.parameters).map(([name, { kind }]) => {
    const text = sent[documentNameOf(name)];
    return [name, kind === 'switch' ? text === 'true' || undefined : text];
  });
  return Object.fromEntries(flags);
}

test.each(ALL_VERBS)('a request for $name reaches the daemon as it was typed', (verb) => {
  const parameters = Object.entries(verb.parameters);
  const typed = fc.record(Object.fromEntries(parameters.map(([name, parameter]) => [name, typedValue(parameter)])));
  // The more parameters a verb has, the fewer of their combinations go together.
  const sampling = { ...SAMPLING, numRuns: 60 * parameters.length + SAMPLING.numRuns };
  const requests = fc.sample(typed, sampling).flatMap((values) => unlessRefused(() => parseRequest(verb, values)));
  const declared = (documentContent(verb, SETTINGS) as { parameters?: object }).parameters ?? {};
  const used = new Set<string>();

  for (const request of requests) {
    const sent = documentParameters(verb, request);
    for (const [name, text] of Object.entries(sent)) {
      expect(text).toMatch(new RegExp(declared[name].allowedPattern));
      used.add(name);
    }
    const onSocket = JSON.parse(JSON.stringify(parseDocumentFlags(verb, flagsFrom(verb, sent))));
    expect(verbNameOf(onSocket)).toBe(verb.name);
    expect(validateRequest(verb, onSocket)).toEqual(request);
  }
  expect(requests.length).toBeGreaterThan(50);
  expect([...used].sort()).toEqual(
    Object.keys(declared)
      .filter((name) => name !== REVISION_PARAMETER)
      .sort(),
  );
});

test("validation drops what is not the verb's, and refuses a field that is", () => {
  const request = { verb: 'reserve', name: 'cache', memory: 1024, cpu: 0 };
  expect(validateRequest(RESERVE, { ...request, owner: 'pool' })).toEqual(request);
  expect(() => validateRequest(RESERVE, { ...request, memory: '1GiB' })).toThrow('bad "memory"');
  expect(() => validateRequest(RESERVE, { ...request, name: undefined })).toThrow('bad "name"');
  expect(() => validateRequest(RESERVE, { ...request, memory: 0 })).toThrow('has no size');
});
