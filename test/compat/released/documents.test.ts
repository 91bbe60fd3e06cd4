import { breakingCommandChanges, breakingParameterChanges, currentContents } from '../../../scripts/released-documents';
import { commands, documents } from './contracts.generated.json';

const For = { type: 'String', default: '', allowedPattern: '^.*$' };
const Now = { type: 'String', default: 'false', allowedValues: ['true', 'false'] };
const breaks = (reserve) => breakingParameterChanges({ reserve: { For, Now } }, { reserve, added: {} });

test('a new document, an optional parameter or a further value refuses no caller', () => {
  expect(breaks({ For, Now: { ...Now, allowedValues: ['true', 'false', 'auto'] }, Note: For })).toEqual([]);
});

test.each([
  [undefined, 'the reserve document is gone'],
  [{ For }, 'Now of the reserve document is gone'],
  [{ For, Now, Owner: { type: 'String' } }, 'Owner of the reserve document is new and has no default'],
  [{ For: { ...For, default: '1h' }, Now }, 'For of the reserve document has another default'],
  [{ For: { ...For, allowedPattern: '^$' }, Now }, 'For of the reserve document has another pattern'],
  [{ For, Now: { ...Now, allowedValues: ['false'] } }, 'Now of the reserve document allows fewer values'],
  [{ For, Now: { ...Now, allowedPattern: '^false$' } }, 'Now of the reserve document has another pattern'],
  [{ For, Now: { ...Now, type: 'Boolean' } }, 'Now of the reserve document has another type'],
])('finds a break (%#)', (reserve, message) => {
  expect(breaks(reserve)).toEqual([message]);
});

test('a pattern that takes every released value refuses no caller', () => {
  expect(breaks({ For, Now: { ...Now, allowedPattern: '^(true|false)$' } })).toEqual([]);
});

describe('what a document passes to the agent', () => {
  const contents = currentContents();
  const IF_GIVEN = `if [ -n '{{ Owner }}' ]; then set -- "$@" --owner='{{ Owner }}'; fi`;

  /** Today's partition-assign, with one more parameter and an edit to its script. */
  function breaksWith(from, to, Owner = For) {
    const { parameters, mainSteps } = contents['partition-assign'];
    const runCommand = mainSteps[0].inputs.runCommand.map((line) => line.replace(from, () => to));
    const content = { parameters: { ...parameters, Owner }, mainSteps: [{ inputs: { runCommand } }] };
    return breakingCommandChanges(documents, commands, { 'partition-assign': content });
  }

  test('is today what released agents expect', () => {
    expect(Object.keys(contents)).toEqual(expect.arrayContaining(Object.keys(commands)));
    expect(breakingCommandChanges(documents, commands, contents)).toEqual([]);
  });

  test('may gain an option that is passed only when given', () => {
    expect(breaksWith('--json', `--json; ${IF_GIVEN}`)).toEqual([]);
  });

  test.each([
    ['--json', "--json --owner='{{ Owner }}'", For, 'passes "--owner=" when it has no value'],
    ['--json', `--json; ${IF_GIVEN}`, { ...For, default: 'me' }, 'passes "--owner=me", which released agents'],
    ['--json', '--json --quiet', For, 'passes "--quiet", which released agents'],
    ['--for=', '--lease=', For, 'passes "--lease=FOR", which released agents'],
    ['--dry-run', '', For, 'does not pass "--dry-run"'],
  ])('may not have %s become "%s"', (from, to, Owner, message) => {
    expect(breaksWith(from, to, Owner)).toContainEqual(expect.stringContaining(message));
  });
});
