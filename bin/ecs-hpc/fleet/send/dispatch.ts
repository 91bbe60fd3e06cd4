import { setTimeout as sleep } from 'node:timers/promises';
import { SendCommandCommand } from '@aws-sdk/client-ssm';
import { sum } from '../../../../lib/model/quantities';
import { chunks } from '../../aws/rate-limits';
import { asFailure, Failure } from '../../output/failure';
import type { ChangeTracker } from '../change-tracker';
import type { Answer } from '../instance-result';
import { resolveLimit } from '../select/limits';
import type { Target } from '../select/targets';
import type { Session } from '../session';
import { collectAnswers } from './collect-answers';
import { findUnreachable, INSTANCES_PER_CALL } from './reachability';

/** Run Command adds the step's own timeout to this, so a change that is given up has to be cancelled too. */
const DELIVERY_TIMEOUT_SECONDS = 60;
/** Ten commands of 50 instances. It is limited because each command under way has to be polled. */
const DEFAULT_CONCURRENCY = 500;
const LOOK_FOR_ROOM_MS = 100;

/** What every `SendCommand` of one request has in common. */
export interface CommandSettings {
  readonly parameters: Record<string, string[]>;
  readonly comment: string;
  readonly patienceMs: number;
  /** The ECS writes that it causes on one node. */
  readonly costOf: (target: Target) => number;
  /** Absent where nothing changes. */
  readonly tracker?: ChangeTracker;
}

/** Why a change is to be sent to no more instances. */
export function whyStopped({ selection: { maxErrors } }: Session, tracker?: ChangeTracker): Failure | undefined {
  if (tracker?.isHalted) return new Failure('not-sent', 'not changed: the run was interrupted');
  if (!tracker || !maxErrors) return undefined;
  const allowed = resolveLimit(maxErrors, tracker.size);
  if (tracker.errors <= allowed) return undefined;
  return new Failure('not-sent', `not changed: more than ${allowed} refused or failed (--max-errors)`);
}

/** Sends commands no faster than the account's ECS allowance and the operator's limits permit. */
export class Dispatch {
  private unanswered = 0;
  private readonly underWay: Promise<void>[] = [];
  private readonly concurrency: number;

  constructor(
    private readonly session: Session,
    private readonly settings: CommandSettings,
    total: number,
    private readonly onAnswer: (answer: Answer) => void,
  ) {
    const { maxConcurrency } = session.selection;
    const selected = Math.max(total, session.tracker.size);
    this.concurrency = maxConcurrency ? Math.max(resolveLimit(maxConcurrency, selected), 1) : DEFAULT_CONCURRENCY;
  }

  /** Returns once the last command has been started. */
  async start(document: string, targets: readonly Target[]): Promise<void> {
    // Reachability is checked only shortly before sending, since a large change takes many minutes.
    for (const chunk of chunks(targets, INSTANCES_PER_CALL)) {
      const queue = this.whyStopped() ? chunk : await this.reachable(chunk);
      while (queue.length > 0 && !this.whyStopped()) {
        const batch = await this.nextBatch(queue);
        if (!this.whyStopped()) this.launch(document, queue.splice(0, batch));
      }
      const failure = this.whyStopped();
      if (failure) for (const instance of queue) this.onAnswer({ instance, failure });
    }
  }

  /** Returns once every instance that was sent a command has answered or been given up. */
  async ended(): Promise<void> {
    await Promise.all(this.underWay);
  }

  private whyStopped(): Failure | undefined {
    return whyStopped(this.session, this.settings.tracker);
  }

  private async reachable(chunk: readonly Target[]): Promise<Target[]> {
    const nonTargets = await findUnreachable(this.session.account, chunk).catch((error) =>
      chunk.map((instance) => ({ instance, failure: asFailure(error) })),
    );
    const failures = new Map(nonTargets.map(({ instance, failure }) => [instance.instanceId, failure]));
    return chunk.filter((instance) => {
      const failure = failures.get(instance.instanceId);
      if (failure) this.onAnswer({ instance, failure });
      return !failure;
    });
  }

  /** Waits until the first few of `queue` may go, and says how many. Run Command itself cannot keep to a rate. */
  private async nextBatch(queue: readonly Target[]): Promise<number> {
    while (this.unanswered >= this.concurrency) await sleep(LOOK_FOR_ROOM_MS);
    const { ecsWrites } = this.session;
    const costs = queue.slice(0, this.concurrency - this.unanswered).map(this.settings.costOf);
    while (costs.length > 1 && sum(costs) > ecsWrites.burst) costs.pop();
    await ecsWrites.spend(sum(costs));
    return costs.length;
  }

  private launch(document: string, batch: readonly Target[]): void {
    this.unanswered += batch.length;
    this.settings.tracker?.sending(batch);
    this.underWay.push(this.send(document, batch));
  }

  private async send(DocumentName: string, batch: readonly Target[]): Promise<void> {
    const { session, settings } = this;
    const { account } = session;
    const onAnswer = (answer: Answer) => {
      this.unanswered--;
      this.onAnswer(answer);
    };
    const command = new SendCommandCommand({
      DocumentName,
      DocumentVersion: '$LATEST',
      InstanceIds: batch.map(({ instanceId }) => instanceId),
      Parameters: settings.parameters,
      Comment: settings.comment,
      MaxConcurrency: '100%',
      // By default the first refusal cancels the command everywhere else.
      MaxErrors: '100%',
      TimeoutSeconds: DELIVERY_TIMEOUT_SECONDS,
    });
    const sent = await account.call('ssm:SendCommand', () => account.ssm.send(command)).catch(asFailure);
    if (!(sent instanceof Failure)) {
      const commandId = sent.Command?.CommandId ?? '';
      const { patienceMs, tracker } = settings;
      tracker?.sending(batch, commandId);
      await collectAnswers(session, { commandId, targets: batch, patienceMs, isChange: Boolean(tracker) }, onAnswer);
    } else if (sent.code === 'unknown-to-ssm' && batch.length > 1) {
      // One has gone since the check, and SSM does not say which.
      await Promise.all(chunks(batch, Math.ceil(batch.length / 2)).map((half) => this.send(DocumentName, half)));
    } else {
      const doubt = `${sent.message}; the command may have been sent all the same, so check with \`ecs-hpc status\``;
      const failure =
        sent.isRetryable && settings.tracker ? new Failure(sent.code, doubt, { isRetryable: true }) : sent;
      for (const instance of batch) onAnswer({ instance, failure });
    }
  }
}
