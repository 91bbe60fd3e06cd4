import { backOff } from '../../aws/rate-limits';
import { Failure, type FailureCode } from '../../output/failure';
import { type Answer, type InstanceResult, resultOf, resultOfFailure } from '../instance-result';
import { whyNoStatus } from '../replies/other-releases';
import type { Target } from '../select/targets';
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
  /** After this long, the unfinished are left as they are. @default no limit */
  readonly patienceMs?: number;
}

/** Asks the nodes that accepted a change for their status, until none is worth asking again. */
export function follow(session: Session, answers: readonly Answer[], how: Following): Promise<InstanceResult[]> {
  const targets = answers.map(({ instance }) => instance);
  return followResults(session, targets, answers.map(resultOf), how);
}

/** `follow`, for answers that have been judged already. */
export async function followResults(
  session: Session,
  targets: readonly Target[],
  results: readonly InstanceResult[],
  how: Following,
): Promise<InstanceResult[]> {
  const watches = new Map(results.map((result) => [result.instanceId, { result, heardAt: performance.now() }]));
  const giveUpAt = performance.now() + (how.patienceMs ?? Infinity);
  const pause = backOff(500, how.longestPauseMs);
  for (;;) {
    const latest = [...watches.values()].map(({ result }) => result);
    const unfinished = latest.filter((result) => how.isUnfinished(result));
    if (unfinished.length === 0 || performance.now() > giveUpAt) return latest;
    how.show(unfinished);

    await pause();
    const ids = new Set(unfinished.map(({ instanceId }) => instanceId));
    const toAsk = targets.filter(({ instanceId }) => ids.has(instanceId));
    for (const answer of await askStatus(session, toAsk)) {
      const watch = watches.get(answer.instance.instanceId);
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
