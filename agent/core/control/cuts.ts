import type { CoreReply, CoreStatus } from '../../../lib/model/protocol';

/* The ways in which the core and the modules say how a reply may be made smaller. */

/** A way to make one reply smaller, by any amount from 1 to `most`. */
export interface Cut {
  readonly most: number;
  by(amount: number): CoreReply;
}
export type Cutter = (reply: CoreReply) => Cut;

/** The lowest rank is cut first. `coreCuts` in reply-budget.ts has the ranks to choose between. */
export interface RankedCut {
  readonly rank: number;
  readonly cutter: Cutter;
}

/** Counts what was left out under the status's `omitted`. */
export function noting(reply: CoreReply, part: string, count: number): CoreReply {
  const { status } = reply;
  if (!status || count === 0) return reply;
  const { omitted = [] } = status;
  const total = count + (omitted.find((it) => it.part === part)?.count ?? 0);
  return {
    ...reply,
    status: { ...status, omitted: [...omitted.filter((it) => it.part !== part), { part, count: total }] },
  };
}

/** Leaves out `candidates`, the last of them first. `without` returns the fields that change. */
export function leaveOut<T>(
  part: string,
  candidates: (status: CoreStatus) => readonly T[] | undefined,
  without: (status: CoreStatus, gone: ReadonlySet<T>) => object,
): Cutter {
  return (reply) => {
    const { status } = reply;
    const all = (status && candidates(status)) ?? [];
    return {
      most: all.length,
      by: (count) =>
        noting(
          { ...reply, status: status && { ...status, ...without(status, new Set(all.slice(-count))) } },
          part,
          count,
        ),
    };
  };
}

export const except = <T>(all: readonly T[], gone: ReadonlySet<T>) => all.filter((each) => !gone.has(each));

export const newestFirst = <T extends { readonly issuedAt?: string }>(all: readonly T[] = []) =>
  all.toSorted((a, b) => (b.issuedAt ?? '').localeCompare(a.issuedAt ?? ''));
