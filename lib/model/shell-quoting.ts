/** One word that a POSIX shell takes as it is, whatever it holds. */
export const shellQuoted = (word: string) => `'${word.replaceAll("'", `'\\''`)}'`;

/** The same for a person to read, so with quotes only where they are needed. */
export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : shellQuoted(word);
}
