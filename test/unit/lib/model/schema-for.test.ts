import * as path from 'node:path';
import * as ts from 'typescript';

const FILE = path.join(__dirname, 'schemas.virtual.ts');

const PREAMBLE = `import * as z from 'zod/mini';
import { schemaFor } from '../../../../lib/model/schema-for';
interface Item { readonly id: string; readonly note?: string }
type Tagged = { readonly kind: 'a' | 'b'; readonly note?: string } | { readonly kind: 'c'; readonly note?: string };
const id = z.string(), note = z.optional(z.string()), ab = z.enum(['a', 'b']), c = z.literal('c');`;

/** A type, its schema with « » around the part to leave out, and the path that the compiler then names. */
const CASES = [
  ['an optional field', 'Item', 'OBJECT({ id, «note» })', 'note'],
  ['a nested field', '{ inner?: Item }', 'OBJECT({ inner: z.optional(OBJECT({ id, «note» })) })', 'inner.note'],
  ["a list item's field", '{ all: readonly Item[] }', 'OBJECT({ all: z.array(OBJECT({ id, «note» })) })', 'all.note'],
  [
    "a record entry's field",
    '{ byId: Readonly<Record<string, Item>> }',
    'OBJECT({ byId: z.record(id, OBJECT({ id, «note» })) })',
    'byId.note',
  ],
  [
    "a union member's field that another member has",
    '{ one: Tagged }',
    'OBJECT({ one: z.union([OBJECT({ kind: ab, note }), OBJECT({ kind: c, «note» })]) })',
    'one.note',
  ],
  ['a member of a union', 'Tagged', 'z.union([OBJECT({ kind: ab, note }), «OBJECT({ kind: c, note })»])', 'kind'],
];

const cases = ['z.object', 'z.looseObject'].flatMap((object) =>
  CASES.map(([what, type, schema, lacks]) => {
    const line = `schemaFor<${type}>()(${schema.replaceAll('OBJECT', object)});`;
    return { object, what, lacks, complete: line.replace(/[«»]/g, ''), incomplete: line.replace(/«.*»/, '') };
  }),
);

/** The compiler's errors, by the text of their line. All cases share one program, which takes seconds to load. */
const errors = new Map<string, string>();

beforeAll(() => {
  const lines = [...PREAMBLE.split('\n'), ...cases.flatMap(({ complete, incomplete }) => [complete, incomplete])];
  const { config } = ts.readConfigFile(path.join(__dirname, '../../../../tsconfig.json'), ts.sys.readFile);
  const { options } = ts.convertCompilerOptionsFromJson({ ...config.compilerOptions, types: [] }, __dirname);
  const host = ts.createCompilerHost(options);
  host.readFile = (name) => (name === FILE ? lines.join('\n') : ts.sys.readFile(name));
  const program = ts.createProgram([FILE], options, host);
  const source = program.getSourceFile(FILE);
  for (const { start, messageText } of program.getSemanticDiagnostics(source)) {
    const { line } = source.getLineAndCharacterOfPosition(start);
    errors.set(lines[line], ts.flattenDiagnosticMessageText(messageText, '\n'));
  }
});

test.each(cases)('$object compiles only with $what', ({ complete, incomplete, lacks }) => {
  expect(errors.get(complete)).toBeUndefined();
  expect(errors.get(incomplete)).toMatch(new RegExp(`theSchemaLacks: [^}]*"${lacks}"`));
});
