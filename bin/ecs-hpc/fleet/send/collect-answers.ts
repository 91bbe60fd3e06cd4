import {
  CancelCommandCommand,
  type CommandInvocation,
  GetCommandInvocationCommand,
  InvocationDoesNotExist,
  ListCommandInvocationsCommand,
} from '@aws-sdk/client-ssm';
import type { Reply } from '../../../../lib/model/features';
import { formatDuration } from '../../../../lib/model/quantities';
import type { Account } from '../../aws/account';
import { UPGRADE_CLI } from '../../aws/json';
import { backOff } from '../../aws/rate-limits';
import { asFailure, Failure } from '../../output/failure';
import type { Answer } from '../instance-result';
import type { Target } from '../select/targets';
import type { Session } from '../session';

const ENDED = new Set(['Success', 'Failed', 'TimedOut', 'Cancelled']);
const UNSTARTED = new Set(['Pending', 'Delayed']);
const NEVER_RAN = /^(Delivery ?Timed ?Out|Undeliverable|Terminated|Invalid ?Platform|Access ?Denied)$/i;
const UNDELIVERED = /^(Delivery ?Timed ?Out|Undeliverable)$/i;
const EXCERPT_LENGTH = 300;
/** Run Command cuts a run's stdout at this many bytes. */
const OUTPUT_LIMIT = 24_000;

/** Why a run that has ended holds no reply. */
function whyNoReply(ending: string, output: string): Failure {
  if (NEVER_RAN.test(ending)) {
    return new Failure(
      'no-answer',
      `the command never ran (${ending}); check that the instance and its amazon-ssm-agent are running, and try again`,
      { isRetryable: UNDELIVERED.test(ending) },
    );
  }
  if (/^\{"/m.test(output)) {
    return new Failure(
      'unreadable-reply',
      Buffer.byteLength(output) >= OUTPUT_LIMIT
        ? "the node's answer is longer than Run Command passes on; its agent is too old to shorten it, so run `ecs-hpc upgrade`"
        : `the node answered in a form that this ecs-hpc cannot read; ${UPGRADE_CLI}`,
    );
  }
  const excerpt = output.trim().replace(/\s+/g, ' ').slice(-EXCERPT_LENGTH);
  return new Failure(
    'no-answer',
    `the agent gave no answer (${ending}${excerpt && `: ${excerpt}`}); see the instance's stream in the capacity's log group`,
  );
}

/** Undefined until both of Run Command's reads, which can lag, show that the run has ended. */
async function readEnding(
  { account, findReply }: Session,
  listed: CommandInvocation,
): Promise<Reply | Failure | undefined> {
  if (!ENDED.has(listed.Status ?? '')) return undefined;
  const reply = findReply(listed.CommandPlugins?.[0]?.Output ?? '');
  if (reply) return reply;
  const ending = listed.StatusDetails ?? listed.Status ?? '';
  if (NEVER_RAN.test(ending)) return whyNoReply(ending, '');

  // A listing cuts the output at 2,500 characters.
  const { CommandId, InstanceId } = listed;
  const whole = await account.call('ssm:GetCommandInvocation', () =>
    account.ssm.send(new GetCommandInvocationCommand({ CommandId, InstanceId })).catch((error) => {
      if (error instanceof InvocationDoesNotExist) return undefined;
      throw error;
    }),
  );
  if (!whole || !ENDED.has(whole.Status ?? '')) return undefined;
  const { StandardOutputContent: stdout = '', StandardErrorContent: stderr = '' } = whole;
  return findReply(stdout) ?? whyNoReply(ending, `${stdout}\n${stderr}`);
}

async function list(account: Account, CommandId: string): Promise<CommandInvocation[]> {
  const pages = await account.pages('ssm:ListCommandInvocations', (NextToken) =>
    account.ssm.send(new ListCommandInvocationsCommand({ CommandId, Details: true, MaxResults: 50, NextToken })),
  );
  return pages.flatMap((page) => page.CommandInvocations ?? []);
}

export interface SentCommand {
  readonly commandId: string;
  readonly targets: readonly Target[];
  readonly patienceMs: number;
  readonly isChange: boolean;
}

/** Otherwise a node that comes back within the step's timeout, most of an hour, would act on a forgotten change. */
async function withdraw(account: Account, CommandId: string, InstanceIds: string[]): Promise<boolean> {
  const command = new CancelCommandCommand({ CommandId, InstanceIds });
  const reply = await account.call('ssm:CancelCommand', () => account.ssm.send(command)).catch(asFailure);
  return !(reply instanceof Failure);
}

/** Polls until each target has answered or been given up. A new command may not be listed at first. */
export async function collectAnswers(session: Session, sent: SentCommand, onAnswer: (answer: Answer) => void) {
  const { account } = session;
  const { commandId, patienceMs } = sent;
  const pending = new Map(sent.targets.map((target) => [target.instanceId, target]));
  const started = new Set<string | undefined>();
  const giveUpAt = performance.now() + patienceMs;
  const pause = backOff(150, 5000);

  async function settle(listed: CommandInvocation): Promise<void> {
    if (!UNSTARTED.has(listed.Status ?? '')) started.add(listed.InstanceId);
    const instance = pending.get(listed.InstanceId ?? '');
    const ending = instance && (await readEnding(session, listed));
    if (!ending || !pending.delete(instance.instanceId)) return;
    onAnswer({ instance, commandId, ...(ending instanceof Failure ? { failure: ending } : { reply: ending }) });
  }

  let obstacle: Failure | undefined;
  while (pending.size > 0 && performance.now() < giveUpAt) {
    await pause();
    try {
      const reads = await Promise.allSettled((await list(account, commandId)).map(settle));
      const rejected = reads.find((read) => read.status === 'rejected');
      obstacle = rejected && asFailure(rejected.reason);
    } catch (error) {
      obstacle = asFailure(error);
    }
    // The command is on its way, so only what cannot mend by itself ends the wait.
    if (obstacle?.code === 'access-denied' || obstacle?.code === 'bad-credentials') break;
  }

  const cause = obstacle?.message ?? `no answer came within ${formatDuration(patienceMs)}`;
  const failure = new Failure(
    obstacle?.code ?? 'no-answer',
    `${cause}; command ${commandId} was sent and may still take effect, so check with \`ecs-hpc status\``,
  );
  // Cancelling kills a script that is running, so it is only for those that are known not to have started.
  const unstarted = sent.isChange && !obstacle ? [...pending.keys()].filter((id) => !started.has(id)) : [];
  const withdrawn = unstarted.length > 0 && (await withdraw(account, commandId, unstarted)) ? unstarted : [];
  const undelivered = new Failure(
    'no-answer',
    `command ${commandId} had not started after ${formatDuration(patienceMs)} and was cancelled, which Run Command ` +
      'does not guarantee; check with `ecs-hpc status`',
    { isRetryable: true },
  );
  for (const instance of pending.values()) {
    onAnswer({ instance, commandId, failure: withdrawn.includes(instance.instanceId) ? undelivered : failure });
  }
}
