import {
  describeVerdict,
  hasStacksSpec,
  judgeAgainstStack,
  reportInStatus,
  type SelfReport,
} from '../../fleet/convergence/verdict';
import { type Following, judgeSilence } from '../../fleet/follow/poll-status';
import { type Answer, type InstanceResult, resultOf } from '../../fleet/instance-result';
import type { Target } from '../../fleet/select/targets';
import type { Terminal } from '../../output/terminal';
import { count } from '../../output/words';

const STACK_CHANGED =
  "it has another spec than the capacity's record named when this run began, so a deploy may be under way; " +
  'run this again when that has ended';

const lacksKind = ({ convergence }: InstanceResult, wanted: string) =>
  convergence?.lacks.some(({ kind }) => kind === wanted) ?? false;

/** Whether time alone will tell more about the node. */
export function isWorking(result: InstanceResult): boolean {
  return result.outcome === 'waiting' && (!result.convergence || lacksKind(result, 'working'));
}

/** An outdated node may wait for room for ever, but is followed while it works on the rest. */
export function isConverging(result: InstanceResult): boolean {
  return result.outcome === 'waiting';
}

function judged(result: InstanceResult, instance: Target, report: SelfReport): InstanceResult {
  const stack = judgeAgainstStack(instance, report);
  const told = { ...result, stack, message: describeVerdict(stack) };
  if (stack.state === 'unknown') return { ...told, outcome: 'failed', code: 'unreadable-reply' };
  if (!hasStacksSpec(instance, report) || report.build !== instance.record.agentBuild) {
    return { ...told, outcome: 'failed', code: 'stack-changed', message: STACK_CHANGED };
  }
  if (lacksKind(told, 'failed')) return { ...told, outcome: 'refused' };
  return { ...told, outcome: stack.state === 'converging' || lacksKind(told, 'working') ? 'waiting' : 'done' };
}

/** What a node's answer to `apply` means. Its document has seen to the agent's build. */
export function resultOfApply(answer: Answer): InstanceResult {
  const result = resultOf(answer);
  const { instance, reply } = answer;
  if (!reply?.convergence || result.outcome === 'failed') return result;
  const verdict = judged(result, instance, { build: instance.record.agentBuild, convergence: reply.convergence });
  // A refusal stays one, in the node's own words.
  return result.outcome === 'refused' ? { ...result, stack: verdict.stack } : verdict;
}

/** What a node's status means for an `apply` that was `waiting`. */
export function judgeApplyWait(earlier: InstanceResult, answer: Answer, silentMs: number): InstanceResult {
  const { instance, reply } = answer;
  if (!reply?.status) return judgeSilence('apply', earlier, answer, silentMs);
  const { convergence, retirement } = reply.status;
  const result = judged({ ...earlier, convergence }, instance, reportInStatus(reply));
  if (!retirement || result.outcome !== 'waiting') return result;
  return { ...result, outcome: 'skipped', message: `it is retiring, and is not waited for; ${result.message}` };
}

export function whileNodes(isUnfinished: Following['isUnfinished'], patienceMs: number, terminal: Terminal): Following {
  return {
    isUnfinished,
    judge: judgeApplyWait,
    show: ([first, ...others]) =>
      terminal.progress(
        `Waiting for ${count(others.length + 1, 'instance')} (${first?.instanceId}: ${first?.message})`,
      ),
    longestPauseMs: 15_000,
    patienceMs,
  };
}
