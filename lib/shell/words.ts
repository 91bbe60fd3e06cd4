import { endOfPiece } from './parse';

/** Stands for text that is known only at deployment, or on the instance. */
export const UNKNOWN = '\uFFFD';

export type Variables = Pick<ReadonlyMap<string, string>, 'get'>;

/** The arguments that one typed word becomes: several, if it is an unquoted variable or has a list in braces. */
export function expandToWords(word: string, variables: Variables): string[] {
  if (/^\$(\w+|\{\w+\})$/.test(word)) return expand(word, variables).match(/\S+/g) ?? [];
  return withFirstListSpread(word).map((each) => expand(each, variables));
}

/** Bash makes `ab` and `ac` of `a{b,c}`, and so takes apart a JSON object that has no quotes around it. */
function withFirstListSpread(word: string): string[] {
  let cuts: number[] = [];
  for (let at = 0; at < word.length; at = endOfPiece(word, at)) {
    if (word[at] === '{') cuts = [at];
    else if (word[at] === ',' && cuts.length > 0) cuts.push(at);
    else if (word[at] === '}' && cuts.length < 2) cuts = [];
    else if (word[at] === '}') {
      const items = cuts.map((cut, index) => word.slice(cut + 1, cuts[index + 1] ?? at));
      return items.map((item) => word.slice(0, cuts[0]) + item + word.slice(at + 1));
    }
  }
  return [word];
}

/** What bash makes of a word. In double quotes and here-documents, a backslash escapes only `escapable`. */
export function expand(word: string, variables: Variables, escapable?: string): string {
  let text = '';
  for (let at = 0; at < word.length; ) {
    const [reference, bare, braced] = /^\$(?:(\w+|[$?!@*#])|\{(\w+)\})/.exec(word.slice(at)) ?? [];
    const piece = reference ?? word.slice(at, endOfPiece(word, at, escapable !== undefined));
    at += piece.length;
    if (reference) text += variables.get(bare ?? braced ?? '') ?? UNKNOWN;
    else if (piece === '$' && !escapable && word[at] === "'") {
      const end = endOfPiece(word, at);
      text += withEscapes(word.slice(at + 1, end - 1));
      at = end;
    } else if (piece.length === 1) text += piece;
    else if (piece.startsWith("'")) text += piece.slice(1, -1);
    else if (piece.startsWith('"')) text += expand(piece.slice(1, -1), variables, '$`\\"');
    else if (!piece.startsWith('\\')) text += UNKNOWN;
    else if (piece !== '\\\n') text += !escapable || escapable.includes(piece.charAt(1)) ? piece.charAt(1) : piece;
  }
  return text;
}

export function expandHereDocument(delimiter: string, body: string, variables: Variables): string {
  return /['"\\]/.test(delimiter) ? body : expand(body, variables, '$`\\');
}

export function echo(words: readonly string[]): string {
  const first = words.findIndex((word) => !/^-[neE]+$/.test(word));
  const flags = words.slice(0, first < 0 ? undefined : first);
  const text = words.slice(flags.length).join(' ');
  return (flags.join().includes('e') ? withEscapes(text) : text) + (flags.join().includes('n') ? '' : '\n');
}

export function printf(words: readonly string[]): string {
  const [format = '', ...values] = words.filter((word) => word !== '--');
  let text = '';
  let left: number;
  // The format is used again for as long as it takes values.
  do {
    left = values.length;
    text += withEscapes(format.replaceAll('\\"', '"')).replace(/%[-\d.]*./g, (directive) => {
      if (directive === '%%') return '%';
      const value = values.shift() ?? '';
      return /^%[sd]$/.test(directive) ? value : UNKNOWN;
    });
  } while (values.length > 0 && values.length < left);
  return text;
}

function withEscapes(text: string): string {
  const characters: Record<string, string> = { n: '\n', r: '\r', t: '\t', '\\': '\\' };
  return text.replace(/\\([nrt\\])/g, (_, name: string) => characters[name] ?? '');
}
