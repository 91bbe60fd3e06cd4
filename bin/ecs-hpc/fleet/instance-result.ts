import type { Reply } from '../../../lib/model/features';
import { EXIT_CODES } from '../../../lib/model/protocol';
import type { Failure, FailureCode } from '../output/failure';
import type { StackVerdict } from './convergence/verdict';
import { type ReadReply, type Unreadable, whyUnknownOutcome } from './replies/other-releases';
import type { Instance, NonTarget, Target } from './select/targets';

/** What came of sending a document to one instance. */
export type Answer = { readonly instance: Target; readonly commandId?: string } & (
  | { readonly reply: ReadReply; readonly failure?: undefined }
  | { readonly reply?: undefined; readonly failure: Failure }
);

/** Beside the node's own outcomes: `failed`, where it gave none, and `skipped`, where it was left alone. */
export type Outcome = Reply['outcome'] | 'failed' | 'skipped';

/** One entry of `instances` in the JSON. It has the details of the node's reply, such as `reservation`. */
export interface InstanceResult extends Omit<Reply, 'outcome' | 'dryRun' | 'status'> {
  readonly instanceId: string;
  readonly capacity?: string;
  readonly outcome: Outcome;
  /** Why it failed, or was missed. */
  readonly code?: FailureCode;
  readonly message: string;
  readonly commandId?: string;
  /** The node's own outcome, where this program does not know it. */
  readonly nodeOutcome?: string;
  readonly unreadable?: readonly Unreadable[];
  readonly stack?: StackVerdict;
  /** From a `retire` that stayed to see the instance go. */
  readonly gone?: boolean;
}

export function resultFor({ instanceId, capacity }: Instance, outcome: Outcome, message: string): InstanceResult {
  return { instanceId, capacity, outcome, message };
}

export function resultOfFailure({ instance, failure }: NonTarget): InstanceResult {
  const { code, message } = failure;
  return { ...resultFor(instance, code === 'not-sent' ? 'skipped' : 'failed', message), code };
}

export function resultOf({ instance, commandId, reply, failure }: Answer): InstanceResult {
  if (failure) return { ...resultOfFailure({ instance, failure }), commandId };
  // The details include whatever a later agent has added.
  const { outcome, message, dryRun, status, ...details } = reply;
  const unknown = whyUnknownOutcome(reply);
  const verdict = unknown
    ? { ...resultOfFailure({ instance, failure: unknown }), nodeOutcome: outcome }
    : resultFor(instance, outcome, message);
  return { ...details, ...verdict, commandId };
}

/** The worst of them. */
export function overallOutcome(results: readonly InstanceResult[]): Exclude<Outcome, 'skipped'> {
  const worstFirst = ['failed', 'refused', 'waiting'] as const;
  const worst = worstFirst.find((outcome) => results.some((result) => result.outcome === outcome)) ?? 'done';
  // What stopped the sending may have been excused since, and the unsent instances still lack the change.
  return worst !== 'refused' && results.some(({ code }) => code === 'not-sent') ? 'failed' : worst;
}

export function exitCodeOf(results: readonly InstanceResult[]): number {
  const outcome = overallOutcome(results);
  return EXIT_CODES[outcome === 'failed' ? 'refused' : outcome];
}
