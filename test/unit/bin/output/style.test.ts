import { table, usesColour } from '../../../../bin/ecs-hpc/output/style';
import { PLAIN } from '../fixtures';

describe('tables', () => {
  const arn = `arn:${'x'.repeat(60)}`;
  const rows = [['one', `${'word '.repeat(30)}${arn}`]];

  test('keep a row on one line in a pipe, and wrap without loss on a terminal', () => {
    expect(table(['A', 'B'], rows, PLAIN).split('\n')).toHaveLength(2);
    const lines = table(['A', 'B'], rows, { colour: false, columns: 50 }).split('\n');
    expect(lines.filter(({ length }) => length > 50).map((line) => line.trim())).toEqual([arn]);
    expect(lines.slice(1).join(' ').split(/ +/)).toEqual(rows[0].join(' ').split(' '));
  });

  test("pass none of a node's control characters on", () => {
    expect(table(['A'], [['a\u001b[2Jb\nc']], PLAIN)).toBe('A\na [2Jb c');
  });

  test('are coloured only on a terminal that wants it', () => {
    expect(usesColour(true, {})).toBe(true);
    expect(usesColour(false, {})).toBe(false);
    expect(usesColour(true, { NO_COLOR: '1' })).toBe(false);
    expect(usesColour(true, { TERM: 'dumb' })).toBe(false);
  });
});
