import { InputError, quote } from '../../quantities';

/* `include` and `exclude`. As in `aws s3 sync` and `hf download`, a `*` crosses slashes. */

const MAX_PATTERNS = 32;
const MAX_PATTERN_LENGTH = 200;

export interface Patterns {
  /** Without any, every file is included. */
  readonly include?: readonly string[];
  /** These win. */
  readonly exclude?: readonly string[];
}

type Part = 'anything' | 'folders' | ((character: string) => boolean);

/** @param prop what the user calls these patterns */
export function checkPatterns(prop: string, patterns: readonly string[]): readonly string[] {
  if (patterns.length > MAX_PATTERNS) {
    throw new InputError(`${prop} has ${patterns.length} patterns, and the limit is ${MAX_PATTERNS}; use wildcards`);
  }
  for (const pattern of patterns) {
    const flaw = flawOf(pattern);
    if (flaw) throw new InputError(`${prop} has ${quote(pattern)}, which ${flaw}`);
  }
  return patterns;
}

function flawOf(pattern: string): string | undefined {
  if (pattern === '') return 'is empty; remove it';
  if (pattern.length > MAX_PATTERN_LENGTH) return `is longer than ${MAX_PATTERN_LENGTH} characters; use wildcards`;
  if (/\p{Cc}/u.test(pattern)) return 'has a control character; write ? in its place';
  if (/\{.*,.*\}/.test(pattern)) return 'has braces; give a pattern for each choice, such as *.json and *.txt';
  return pattern.startsWith('!')
    ? 'starts with "!"; put it among the other kind, or write [!] for that character'
    : undefined;
}

/** Whether a file is wanted, by its path in the pool. */
export function fileFilter({ include = [], exclude = [] }: Patterns): (path: string) => boolean {
  const included = include.map(partsOf);
  const excluded = exclude.map(partsOf);
  return (path) => {
    const isMatch = (parts: Part[]) => matches(parts, [...path]);
    return (included.length === 0 || included.some(isMatch)) && !excluded.some(isMatch);
  };
}

function partsOf(pattern: string): Part[] {
  const whole = pattern.replace(/^\.?\//, '').replace(/\/$/, '/*');
  return (whole.match(/\*\*\/|\*+|\[.[^\]]*\]|./gsu) ?? []).map((part): Part => {
    if (part === '**/') return 'folders';
    if (part.startsWith('*')) return 'anything';
    if (part === '?') return () => true;
    return part.length > 2 ? oneOf(part.slice(1, -1)) : (character) => character === part;
  });
}

/** Such as `a-z_`, or `!0-9` for all others. */
function oneOf(set: string): Part {
  const isNegated = set.length > 1 && set.startsWith('!');
  const ranges = [...set.slice(isNegated ? 1 : 0).matchAll(/(.)(?:-(.))?/gsu)];
  return (character) => ranges.some(([, low = '', high = low]) => character >= low && character <= high) !== isNegated;
}

/** Follows every position that the parts so far can reach. A regular expression could backtrack for hours. */
function matches(parts: readonly Part[], path: readonly string[]): boolean {
  let reached = [0];
  for (const part of parts) {
    const [first] = reached;
    if (first === undefined) return false;
    if (typeof part === 'function') {
      reached = reached.filter((at) => at < path.length && part(path[at] ?? '')).map((at) => at + 1);
      continue;
    }
    const before = new Set(reached);
    const onwards = Array.from({ length: path.length - first + 1 }, (_, step) => first + step);
    reached = part === 'anything' ? onwards : onwards.filter((at) => before.has(at) || path[at - 1] === '/');
  }
  return reached.includes(path.length);
}
