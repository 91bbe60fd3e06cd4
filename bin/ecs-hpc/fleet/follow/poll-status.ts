import type { Account } from '../../aws/account';
import { runDocument } from '../send/run-document';
import { backOff } from '../../aws/rate-limits';
import { type Answer, type InstanceResult, resultOf } from '../instance-result';

export interface Following {
  isUnfinished(result: InstanceResult): boolean;
  /** @param silentMs the time since the node last gave its status */
  judge(earlier: InstanceResult, status: Answer, silentMs: number): InstanceResult;
  show(unfinished: readonly InstanceResult[]): void;
  readonly longestPauseMs: number;
}

/** Asks the nodes that accepted a change for their status, until none is worth asking again. */
export async function follow(account: Account, answers: readonly Answer[], how: Following): Promise<InstanceResult[]> {
  const watches = new Map(
    answers.map((answer) => [answer.instance, { result: resultOf(answer), heardAt: performance.now() }]),
  );
  const pause = backOff(500, how.longestPauseMs);
  for (;;) {
    const unfinished = [...watches].filter(([, { result }]) => how.isUnfinished(result));
    if (unfinished.length === 0) return [...watches.values()].map(({ result }) => result);
    how.show(unfinished.map(([, { result }]) => result));

    await pause();
    const targets = unfinished.map(([target]) => target);
    for (const answer of await runDocument(account, targets, { verb: 'status' })) {
      const watch = watches.get(answer.instance);
      if (!watch) continue;
      if (answer.reply?.status) watch.heardAt = performance.now();
      watch.result = how.judge(watch.result, answer, performance.now() - watch.heardAt);
      account.ledger.record(watch.result);
    }
  }
}
