import type { Holding } from './verb';

/** The fields of a request that say which thing it is for, and when and how it was made. */
const NOT_HELD = ['verb', 'action', 'name', 'issuedAt', 'dryRun', 'persist', 'commandId'];

export function holdingOf(request: Holding): Holding {
  return Object.fromEntries(
    Object.entries(request).filter(([field, value]) => value !== undefined && !NOT_HELD.includes(field)),
  );
}

/** The same text for the same fields, in whichever order they came. */
export function canonicalText(fields: Holding | undefined): string {
  const given = Object.entries(fields ?? {}).filter(([, value]) => value !== undefined);
  return JSON.stringify(given.sort(([a], [b]) => (a < b ? -1 : 1)));
}

export const isSameHolding = (a: Holding | undefined, b: Holding | undefined) => canonicalText(a) === canonicalText(b);
