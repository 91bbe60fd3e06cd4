import { InputError, quote } from '../quantities';

export interface Property {
  readonly key: string;
  readonly value: string;
  /** Where it was set, for messages, such as `spark-defaults.conf:12`. */
  readonly origin: string;
}

const BLANKS = /^[ \t\f]*/;
/** The key ends at the first blank, `=` or `:` that is not escaped. One `=` or `:` may follow its blanks. */
const KEY_AND_VALUE = /^((?:\\.|[^\\ \t\f=:])*)[ \t\f]*[=:]?[ \t\f]*(.*)$/s;
const ESCAPES: Readonly<Record<string, string>> = { t: '\t', n: '\n', r: '\r', f: '\f' };

/** Reads text as `java.util.Properties` does, and keeps each setting's line. A byte order mark is skipped. */
export function parseProperties(text: string, fileName: string): Property[] {
  return logicalLines(text.replace(/^\uFEFF/, '')).map(({ content, number }) => {
    const origin = `${fileName}:${number}`;
    const [, key = '', value = ''] = KEY_AND_VALUE.exec(content) ?? [];
    return { key: unescaped(key, origin), value: unescaped(value, origin), origin };
  });
}

/** Drops comments and blank lines, and joins each line that ends in a backslash to the next. */
function logicalLines(text: string): { content: string; number: number }[] {
  const lines: { content: string; number: number }[] = [];
  let unfinished: (typeof lines)[number] | undefined;
  for (const [index, raw] of text.split(/\r\n|\r|\n/).entries()) {
    const content = raw.replace(BLANKS, '');
    if (!unfinished?.content && /^([#!]|$)/.test(content)) {
      unfinished = undefined;
      continue;
    }
    const line = unfinished ?? { content: '', number: index + 1 };
    if (!unfinished) lines.push(line);
    const continues = content.replaceAll('\\\\', '').endsWith('\\');
    line.content += continues ? content.slice(0, -1) : content;
    unfinished = continues ? line : undefined;
  }
  return lines.filter(({ content }) => content !== '');
}

function unescaped(text: string, origin: string): string {
  return text.replace(/\\(u.{0,4}|.)/gs, (whole, code: string) => {
    if (!code.startsWith('u')) return ESCAPES[code] ?? code;
    if (/^u[0-9a-fA-F]{4}$/.test(code)) return String.fromCharCode(Number.parseInt(code.slice(1), 16));
    throw new InputError(
      `${origin}: ${quote(whole)} is not a Unicode escape, so Java refuses the file; double the backslash, or use "/" in paths`,
    );
  });
}
