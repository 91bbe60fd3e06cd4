import { Failure, type FailureCode } from '../output/failure';
import { type InstanceResult, resultOfFailure } from './instance-result';
import type { Selection } from './select/selection';
import type { Instance } from './select/targets';

/** An instance that cannot be reached says nothing about the change. Run Command does not count those either. */
const UNREACHED: readonly (FailureCode | undefined)[] = ['ssm-offline', 'unknown-to-ssm'];

/** The change that a run set out to make. */
export interface TrackedChange {
  readonly command: string;
  readonly selection: Selection;
  readonly name?: string;
  readonly issuedAt?: string;
}

/** What is known, at any moment, of each instance's part in a change. */
export class ChangeTracker {
  /** Once set, nothing more is sent. */
  isHalted = false;
  subject?: TrackedChange;
  private readonly latest = new Map<string, InstanceResult>();
  private readonly refusedOrFailed = new Set<string>();

  get results(): InstanceResult[] {
    return [...this.latest.values()];
  }

  get size(): number {
    return this.latest.size;
  }

  /** How many instances have refused or failed. */
  get errors(): number {
    return this.refusedOrFailed.size;
  }

  select(instances: readonly Instance[]): void {
    this.presume(instances, new Failure('not-sent', 'not changed: nothing was sent to it'));
  }

  /** Called before the call is made, since it can take effect without ever returning, and again with its id. */
  sending(instances: readonly Instance[], commandId?: string): void {
    const sent = commandId ? `sent as command ${commandId}` : 'sent';
    this.presume(instances, new Failure('no-answer', `${sent}, but not answered yet: it may take effect`), commandId);
  }

  /** Like `record`, but it is not counted as an error. */
  note(result: InstanceResult): void {
    this.latest.set(result.instanceId, result);
  }

  record(result: InstanceResult): void {
    const { instanceId, outcome, code } = result;
    this.note(result);
    if (outcome === 'refused' || (outcome === 'failed' && !UNREACHED.includes(code)))
      this.refusedOrFailed.add(instanceId);
  }

  private presume(instances: readonly Instance[], failure: Failure, commandId?: string): void {
    for (const instance of instances) {
      this.latest.set(instance.instanceId, { ...resultOfFailure({ instance, failure }), commandId });
    }
  }
}
