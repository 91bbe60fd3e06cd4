import { backOff } from '../../aws/rate-limits';
import { Failure, type FailureCode } from '../../output/failure';
import { type Answer, type InstanceResult, resultOf, resultOfFailure } from '../instance-result';
import { whyNoStatus } from '../replies/other-releases';
import { askStatus } from '../send/run-document';
import type { Session } from '../session';

/** Long enough for a reboot. */
const SILENCE_LIMIT_MS = 10 * 60_000;
const LASTING: readonly FailureCode[] = ['access-denied', 'bad-credentials', 'unknown-to-ssm', 'unreadable-reply'];

/** How to tell, from its status, what became of a change that a node accepted. */
export interface Following {
  isUnfinished(result: InstanceResult): boolean;
  /** @param silentMs the time since the node last gave its status */
  judge(earlier: InstanceResult, status: Answer, silentMs: number): InstanceResult;
  show(unfinished: readonly InstanceResult[]): void;
  readonly longestPauseMs: number;
}

/** Asks the nodes that accepted a change for their status, until none is worth asking again. */
export async function follow(session: Session, answers: readonly Answer[], how: Following): Promise<InstanceResult[]> {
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
    for (const answer of await askStatus(session, targets)) {
      const watch = watches.get(answer.instance);
      if (!watch) continue;
      if (answer.reply?.status) watch.heardAt = performance.now();
      watch.result = how.judge(watch.result, answer, performance.now() - watch.heardAt);
      session.tracker.record(watch.result);
    }
  }
}

/** For a node that accepted a change to `name`, and now gives no status. */
export function judgeSilence(name: string, earlier: InstanceResult, answer: Answer, silentMs: number): InstanceResult {
  const why = answer.failure ?? whyNoStatus(answer.reply);
  if (silentMs < SILENCE_LIMIT_MS && !LASTING.includes(why.code)) return earlier;
  const failure = new Failure(why.code, `accepted "${name}", but can no longer be asked about it: ${why.message}`);
  return { ...resultOfFailure({ instance: answer.instance, failure }), commandId: earlier.commandId };
}
