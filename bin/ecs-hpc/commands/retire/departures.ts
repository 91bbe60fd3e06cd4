import { formatDuration } from '../../../../lib/model/quantities';
import { describeGroups } from '../../aws/auto-scaling-groups';
import { findInstances } from '../../aws/container-instances';
import { backOff } from '../../aws/rate-limits';
import type { Sent } from '../../fleet/change';
import { type InstanceResult, resultFor, resultOfFailure } from '../../fleet/instance-result';
import type { Target } from '../../fleet/select/targets';
import { whyStopped } from '../../fleet/send/dispatch';
import type { Session } from '../../fleet/session';
import { asFailure, Failure } from '../../output/failure';
import { mayHaveChanged } from '../../output/interruption-report';
import { count, nameSome } from '../../output/words';
import { type CapacityView, type Census, nextToGo, takeCensus } from './census';

export interface Pace {
  /** How many nodes may be out at once. Without it, all go together. */
  readonly limit?: number;
  readonly replaces: boolean;
  /** Whether to stay until the last ones are gone. */
  readonly waits: boolean;
  /** How long nothing may happen, beyond the deadlines of the nodes' tasks. */
  readonly timeoutMs: number;
}

type SendRetirement = (targets: readonly Target[]) => Promise<InstanceResult[]>;

const isAccepted = ({ outcome }: InstanceResult) => outcome === 'done' || outcome === 'waiting';
const newPause = () => backOff(1000, 20_000);

/** Retires nodes as room comes free, and sees them go. */
export class Departures {
  private queue: readonly Target[];
  private readonly results = new Map<string, InstanceResult>();
  private readonly retired = new Set<string>();
  /** For each node that took the retirement and is not gone: when its tasks are stopped, on the steady clock. */
  private readonly deadlines = new Map<string, number>();
  private veterans?: ReadonlySet<string>;
  private lastProgressAt = performance.now();
  private pause = newPause();

  constructor(
    private readonly session: Session,
    private readonly chosen: readonly Target[],
    private readonly pace: Pace,
    private readonly send: SendRetirement,
  ) {
    this.queue = chosen;
  }

  async run(): Promise<Sent> {
    if (this.pace.limit === undefined) await this.retire(this.queue);
    let shortfall: Failure | undefined;
    while (!this.isOver && !shortfall) {
      const census = await this.observe();
      if (!(census instanceof Failure)) await this.advance(census);
      if (this.isOver) break;
      if (performance.now() > this.giveUpAt) shortfall = this.giveUp(census);
      else await this.pause();
    }
    return { results: [...this.results.values()], shortfall };
  }

  private get isOver(): boolean {
    return this.queue.length === 0 && (!this.pace.waits || this.deadlines.size === 0);
  }

  private get giveUpAt(): number {
    return Math.max(this.lastProgressAt, ...this.deadlines.values()) + this.pace.timeoutMs;
  }

  /** A run can last for days, so an outage only delays it. */
  private async observe(): Promise<Census | Failure> {
    const views = await this.readCapacities().catch(asFailure);
    if (views instanceof Failure) {
      if (views.isRetryable || views.code === 'throttled') return views;
      throw views;
    }
    this.veterans ??= new Set(views.flatMap(({ instances }) => instances.map(({ instanceId }) => instanceId)));
    return takeCensus(views, { retired: this.retired, veterans: this.veterans, replaces: this.pace.replaces });
  }

  /** Whole capacities, since a node that was not selected is out all the same. */
  private async readCapacities(): Promise<CapacityView[]> {
    const { account } = this.session;
    const groups = await describeGroups(account, this.chosen);
    return Promise.all(
      [...new Set(this.chosen.map(({ record }) => record))].map(async ({ capacity, autoScalingGroup }) => ({
        group: groups.find(({ AutoScalingGroupName }) => AutoScalingGroupName === autoScalingGroup),
        instances: await findInstances(account, { ...account.selection, capacity, instanceIds: undefined }),
      })),
    );
  }

  private async advance(census: Census): Promise<void> {
    for (const result of this.results.values()) {
      if (census.present.has(result.instanceId) || !this.deadlines.delete(result.instanceId)) continue;
      this.record({ ...result, outcome: 'done', message: 'terminated', gone: true });
      this.noteProgress();
    }
    for (const target of this.take(this.queue.filter(({ instanceId }) => !census.present.has(instanceId)))) {
      this.record({ ...resultFor(target, 'skipped', 'it left before its turn'), code: 'left-cluster', gone: true });
    }
    const next = nextToGo(this.queue, census, this.pace.limit ?? Infinity);
    if (next.length > 0) return this.retire(next);
    const toGo = this.queue.length > 0 ? `; ${this.queue.length} still to retire` : '';
    this.session.terminal.progress(`Waiting for ${this.awaited(census)}${toGo}`);
  }

  private async retire(targets: readonly Target[]): Promise<void> {
    for (const result of await this.send(this.take(targets))) {
      this.record(result);
      if (isAccepted(result) || mayHaveChanged(result)) this.retired.add(result.instanceId);
      // This machine's time of day can only move the point at which the run gives up.
      const leftMs = Date.parse(result.retirement?.deadline ?? '') - Date.now() || 0;
      if (isAccepted(result)) this.deadlines.set(result.instanceId, performance.now() + leftMs);
    }
    this.noteProgress();
    const failure = whyStopped(this.session, this.session.tracker);
    if (failure) this.abandonQueue(failure);
  }

  /** Nodes that were told to retire carry on, and fail the run only if it was to see them go. */
  private giveUp(census: Census | Failure): Failure {
    const failure = this.whyGivenUp(census);
    for (const result of this.pace.waits ? this.results.values() : []) {
      if (!this.deadlines.has(result.instanceId)) continue;
      const message = 'it is retiring, but was not seen to go by its deadline and --timeout';
      this.record({ ...result, outcome: 'failed', code: 'timed-out', message });
    }
    this.abandonQueue(new Failure('not-sent', 'not retired: the run gave up before its turn'));
    return failure;
  }

  private whyGivenUp(census: Census | Failure): Failure {
    const timeout = formatDuration(this.pace.timeoutMs);
    const isRetiring = this.queue.length > 0;
    const rest = isRetiring ? `, so ${count(this.queue.length, 'instance')} stayed` : '';
    if (census instanceof Failure) return new Failure(census.code, `for ${timeout}, ${census.message}${rest}`);
    const lacksReplacement = isRetiring && census.out > census.leaving.size;
    const where = lacksReplacement
      ? "the group's activities (`aws autoscaling describe-scaling-activities`) and the capacity's log group"
      : '`ecs-hpc status`';
    return new Failure(
      lacksReplacement ? 'no-replacement' : 'timed-out',
      `gave up after waiting ${timeout} for ${this.awaited(census)}${rest}; see ${where}, and then run this again`,
    );
  }

  private awaited({ leaving, out }: Census): string {
    if (this.queue.length === 0) return `${nameSome([...this.deadlines.keys()])} to go`;
    return [
      ...(leaving.size > 0 ? [`${nameSome([...leaving])} to go`] : []),
      ...(out > leaving.size ? [`${count(out - leaving.size, 'new instance')} to join`] : []),
    ].join(' and ');
  }

  private abandonQueue(failure: Failure): void {
    for (const instance of this.take(this.queue)) this.record(resultOfFailure({ instance, failure }));
  }

  private take(targets: readonly Target[]): readonly Target[] {
    const taken = new Set(targets);
    this.queue = this.queue.filter((target) => !taken.has(target));
    return targets;
  }

  private record(result: InstanceResult): void {
    this.results.set(result.instanceId, result);
    this.session.tracker.record(result);
  }

  private noteProgress(): void {
    this.lastProgressAt = performance.now();
    this.pause = newPause();
  }
}
