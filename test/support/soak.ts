import * as path from 'node:path';

/** Set by `npm run test:soak`. */
export const IS_SOAK = process.env.SOAK === 'true';

/** How much of something long to do: a little on every commit, and all of it in `npm run test:soak`. */
export const sized = <T>({ quick, soak }: { quick: T; soak: T }): T => (IS_SOAK ? soak : quick);

/**
 * Registers tests of real machines' data, which has licences of its own and so is not in the repository.
 * They exist only in a soak with `REAL_CAPTURES` set; docs/testing.md describes that folder.
 */
export function describeRealCaptures(subfolder: string, tests: (folder: string) => void): void {
  const root = process.env.REAL_CAPTURES;
  if (IS_SOAK && root) describe('real captures', () => tests(path.resolve(root, subfolder)));
}
