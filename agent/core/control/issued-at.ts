import * as z from 'zod/mini';

/** The latest time that a `Date` can hold, and so that a reply can show. */
const LATEST_TIME_MS = 8.64e15;

/** The `issuedAt` of every request that is ordered. */
export const IssuedAt = z.optional(z.int().check(z.gte(0), z.lte(LATEST_TIME_MS)));
