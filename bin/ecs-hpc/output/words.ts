import { stripVTControlCharacters } from 'node:util';
import { formatDuration } from '../../../lib/model/quantities';

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`;
}

export function sentence(text: string): string {
  return `${text.charAt(0).toUpperCase()}${text.slice(1).replace(/\.$/, '')}.`;
}

/** Such as `in 5m`. */
export function timeLeft(time: string, now: number): string {
  const ms = Date.parse(time) - now;
  return ms > 0 ? `in ${formatDuration(ms)}` : 'now';
}

const MOST_NAMED = 3;

/** Such as `a, b, c and 2 others`. */
export function nameSome(names: readonly string[]): string {
  const others = names.length - MOST_NAMED;
  return names.slice(0, MOST_NAMED).join(', ') + (others > 0 ? ` and ${count(others, 'other')}` : '');
}

/** Text from a node or from AWS, with nothing in it that a terminal would obey. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}+/gu, ' ');
}

/** A job's output, with its lines and tabs. A progress bar that redraws itself becomes a line for each drawing. */
export function printableLines(text: string): string {
  return stripVTControlCharacters(text)
    .replace(/\r+\n?/g, '\n')
    .replace(/[^\P{Cc}\n\t]/gu, '');
}
