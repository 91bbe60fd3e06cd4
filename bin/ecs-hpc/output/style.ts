import Table from 'cli-table3';
import { printable } from './words';

/** What stdout can show. */
export interface Style {
  readonly colour: boolean;
  /** Absent in a pipe, where each row stays on one line for `grep`. */
  readonly columns?: number;
}

const SGR = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33 };
export type Tint = keyof typeof SGR;
export type Cell = string | { readonly text: string; readonly tint?: Tint };

const GAP = 2;
const NARROWEST_WRAP = 30;
const NO_LINES = Object.fromEntries(
  'top top-mid top-left top-right bottom bottom-mid bottom-left bottom-right left left-mid mid mid-mid right right-mid middle'
    .split(' ')
    .map((line) => [line, '']),
);

export function usesColour(isTerminal: boolean, env: NodeJS.ProcessEnv): boolean {
  return isTerminal && !env.NO_COLOR && env.TERM !== 'dumb';
}

export function paint(cell: Cell, style: Style): string {
  const { text, tint } = typeof cell === 'string' ? { text: cell, tint: undefined } : cell;
  return style.colour && tint ? `\u001b[${SGR[tint]}m${printable(text)}\u001b[0m` : printable(text);
}

/** Aligned columns without rules. On a terminal the last one wraps. */
export function table(head: readonly string[], rows: readonly (readonly Cell[])[], style: Style): string {
  const widths = head.map((title, column) =>
    rows.reduce((most, row) => Math.max(most, paint(row[column] ?? '', { colour: false }).length), title.length),
  );
  const colWidths = widths.map((width) => width + GAP);
  const room = (style.columns ?? Infinity) - colWidths.slice(0, -1).reduce((total, width) => total + width, 0);
  const wraps = room >= NARROWEST_WRAP && room < (colWidths.at(-1) ?? 0);

  const draw = (cells: readonly Cell[]) => {
    // One table for each row: the library's layout takes time quadratic in the rows, and a fleet has thousands.
    const drawn = new Table({
      chars: NO_LINES,
      colWidths: wraps ? [...colWidths.slice(0, -1), null] : colWidths,
      style: { head: [], border: [], 'padding-left': 0, 'padding-right': GAP },
    });
    const texts = cells.map((cell) => paint(cell, style));
    drawn.push(wraps ? [...texts.slice(0, -1), wrap(texts.at(-1) ?? '', room - GAP)] : texts);
    return drawn.toString().replace(/ +$/gm, '');
  };
  return [head.map((text): Cell => ({ text, tint: 'dim' })), ...rows].map(draw).join('\n');
}

/** Unlike the library's own wrapping, never cuts a long word such as an ARN. */
function wrap(text: string, width: number): string {
  return (text.match(new RegExp(`\\S.{0,${width - 1}}(?= |$)|\\S+`, 'g')) ?? []).join('\n');
}
