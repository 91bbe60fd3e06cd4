/*
 * Enough of bash's grammar to tell a command from a comment, a quoted string or the body of a here-document.
 * It never fails: what it does not understand becomes a command that nothing recognizes.
 */

export interface Redirect {
  /** Such as `>>` or `2>`. */
  readonly operator: string;
  /** As typed. For a here-document, its delimiter. */
  readonly target: string;
  body?: string;
}

export interface Command {
  /** As typed, with their quotes. */
  readonly words: string[];
  readonly redirects: Redirect[];
  /** For a compound command: the word that opens it, such as `if` or `{`, and what it holds. */
  block?: { readonly opener: string; readonly body: Pipeline[] };
  /** The name of the function that `block` is the body of. */
  defines?: string;
}

export interface Pipeline {
  readonly commands: Command[];
  /** The operator that ends it, such as `&&` or `&`. */
  readonly end: string;
}

type Token = { readonly word: string } | { readonly control: string } | Redirect;

const CLOSERS = new Map([
  ['{', '}'],
  ['(', ')'],
  ['if', 'fi'],
  ['case', 'esac'],
  ['for', 'done'],
  ['while', 'done'],
  ['until', 'done'],
]);
const FILLERS = ['then', 'elif', 'else', 'do', '!', 'time'];

export function parseScript(script: string): Pipeline[] {
  return parseUntil(tokenize(script).reverse());
}

/** Takes from the end of `tokens`. */
function parseUntil(tokens: Token[], closer?: string): Pipeline[] {
  const pipelines: Pipeline[] = [];
  let commands: Command[] = [];
  let command: Command = { words: [], redirects: [] };
  const finish = (end: string) => {
    // A line may break after a pipe or `&&`, and before a function's body.
    if (command.words.length + command.redirects.length === 0 && !command.block) return;
    commands.push(command);
    command = { words: [], redirects: [] };
    if (end === '|') return;
    pipelines.push({ commands, end });
    commands = [];
  };

  for (let token = tokens.pop(); token; token = tokens.pop()) {
    if ('operator' in token) {
      command.redirects.push(token);
      continue;
    }
    const text = 'word' in token ? token.word : token.control;
    const isSyntax = 'control' in token || command.words.length === 0;
    if (isSyntax && text === closer) break;
    if (text === '()' || (text === '{' && command.words[0] === 'function')) {
      command.defines = command.words.splice(0).pop();
      if (text === '{') tokens.push(token);
    } else if (isSyntax && CLOSERS.has(text)) {
      command.block = { opener: text, body: parseUntil(tokens, CLOSERS.get(text)) };
    } else if ('control' in token) finish(text);
    else if (!isSyntax || !FILLERS.includes(text)) command.words.push(text);
  }
  finish(';');
  return pipelines;
}

function tokenize(script: string): Token[] {
  const tokens: Token[] = [];
  const hereDocuments: Redirect[] = [];
  let at = 0;
  const take = (pattern: RegExp) => {
    const [text = ''] = pattern.exec(script.slice(at)) ?? [];
    at += text.length;
    return text;
  };
  const takeWord = () => {
    take(/^[ \t]+/);
    const start = at;
    at = endOfWord(script, at);
    return script.slice(start, at);
  };

  while (at < script.length) {
    if (take(/^([ \t]+|\\\n|#[^\n]*)/)) continue;
    const operator = take(/^(&>>?|\d?(<<<|<<-?|>>|[<>]&|>\||[<>]))/);
    if (operator) {
      const redirect = { operator, target: takeWord() };
      tokens.push(redirect);
      if (/^<<-?$/.test(operator)) hereDocuments.push(redirect);
      continue;
    }
    const control = take(/^(\( *\)|&&|\|\||[\n;&|()])/).replaceAll(' ', '');
    tokens.push(control ? { control } : { word: takeWord() });
    if (control !== '\n') continue;
    for (const document of hereDocuments.splice(0)) {
      const delimiter = document.target.replace(/['"\\]/g, '');
      document.body = '';
      while (at < script.length) {
        if (document.operator === '<<-') take(/^\t+/);
        const line = take(/^[^\n]*\n?/);
        if (line.replace(/\n$/, '') === delimiter) break;
        document.body += line;
      }
    }
  }
  return tokens;
}

function endOfWord(script: string, start: number): number {
  let at = start;
  while (at < script.length && !' \t\n;&|()<>'.includes(script.charAt(at))) {
    at = script.startsWith('=(', at) ? endOfPair(script, at + 2, ')') : endOfPiece(script, at);
  }
  return at;
}

/** The end of the escape, quotation, substitution or plain character at `at`. */
export function endOfPiece(script: string, at: number, inDoubleQuotes = false): number {
  const first = script.charAt(at);
  if (first === '\\') return at + 2;
  if (script.startsWith('$(', at)) return endOfPair(script, at + 2, ')');
  if (script.startsWith('${', at)) return endOfPair(script, at + 2, '}');
  if (first === '`') return script.indexOf('`', at + 1) + 1 || script.length;
  if (inDoubleQuotes) return at + 1;
  if (first === '"') return endOfPair(script, at + 1, '"');
  if (first === "'") return script.indexOf("'", at + 1) + 1 || script.length;
  return at + 1;
}

function endOfPair(script: string, start: number, closer: string): number {
  let at = start;
  while (at < script.length && script[at] !== closer) {
    at = closer === ')' && script[at] === '(' ? endOfPair(script, at + 1, ')') : endOfPiece(script, at, closer === '"');
  }
  return at + 1;
}
