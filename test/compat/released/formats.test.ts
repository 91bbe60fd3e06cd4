import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { breakingFormatChanges, formatsIn } from '../../../scripts/released-formats';

const RELEASED =
  "{ items: readonly { state: 'held' | 'waiting'; size: number; note?: string }[]; tags: Record<string, 1> }";
const CHANGES = [
  ['note?: string', "note?: string; owner?: { kind: 'user' }", []],
  ['note?: string', 'note?: string; [later: string]: unknown', []],
  ["'waiting'", "'waiting' | 'lost'", ["items.*.state of the reply may be 'lost', which released readers refuse"]],
  ["'held' | 'waiting'", 'string', ['items.*.state of the reply may be string']],
  [" | 'waiting'", '', ["items.*.state of the reply may not be 'waiting'"]],
  ['; note?: string', '', ['items.*.note of the reply is gone']],
  ['size:', 'size?:', ['items.*.size of the reply may be absent']],
  ['note?:', 'note:', ['items.*.note of the reply may not be absent']],
  ['size: number', 'size: number; owner: string', ['items.*.owner of the reply is new and not optional']],
  ['string, 1', 'string, 1 | 2', ['tags.* of the reply may be 2']],
  ['items:', 'entries?:', ['items of the reply is gone']],
] as const;

let formats;
beforeAll(() => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'formats-'));
  const types = [RELEASED, ...CHANGES.map(([from, to]) => RELEASED.replace(from, to))];
  fs.writeFileSync(
    path.join(folder, 'types.ts'),
    types.map((type, index) => `export type T${index} = ${type};`).join('\n'),
  );
  formats = formatsIn(folder, Object.fromEntries(types.map((_, index) => [index, ['types.ts', `T${index}`]])));
  fs.rmSync(folder, { recursive: true });
});

test.each(CHANGES.map(([from, to, breaks], index) => ({ from, to, breaks, index })))(
  'judges $from becoming $to',
  ({ breaks, index }) => {
    expect(breakingFormatChanges({ reply: formats[0] }, { reply: formats[index + 1] })).toEqual(
      breaks.map((start) => expect.stringContaining(start)),
    );
  },
);
