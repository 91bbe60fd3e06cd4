/** Ends a line that a script can do without. */
const SPARE = /\s# spare$/;

/**
 * An install file without its comments, blank lines and indentation, which would use up the user's room.
 * The lean form also goes without the spare lines.
 */
export function compact(text: string, { isLean } = { isLean: false }): string {
  return text
    .split('\n')
    .filter((line) => !(isLean && SPARE.test(line)))
    .map((line) => line.replace(SPARE, '').trim())
    .filter((line) => line !== '' && !line.startsWith('#'))
    .join('\n');
}
