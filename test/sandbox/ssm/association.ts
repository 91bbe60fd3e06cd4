import { randomUUID } from 'node:crypto';
import { ApiError } from '../api';
import type { Instance } from '../node/instance';
import { type AssociationRequest, AssociationRun, type Services, scriptOf } from './association-run';
import { matches, share } from './targets';

/* The SDK's `CreateAssociationRequest`, and the user guide's "Understanding how State Manager works". */

const MAX_TARGETS = 5;
const MAX_VERSIONS = 1000;
const MIN_RATE_MINUTES = 30;
const MINUTES = { minute: 1, hour: 60, day: 1440 };

export interface Execution {
  readonly id: string;
  readonly version: number;
  readonly request: AssociationRequest;
  readonly createdAt: Date;
  readonly runs: AssociationRun[];
}

/** The time between scheduled runs. A cron expression is accepted, and never falls due. */
function intervalMs(schedule?: string): number {
  if (schedule === undefined || /^cron\(.+\)$/.test(schedule)) return Infinity;
  const [, count, unit] = /^rate\((\d+) (minute|hour|day)s?\)$/.exec(schedule) ?? [];
  const minutes = Number(count) * MINUTES[unit];
  if (minutes >= MIN_RATE_MINUTES) return minutes * 60_000;
  throw new ApiError('InvalidSchedule', `${schedule} is not a schedule of ${MIN_RATE_MINUTES} minutes or longer.`);
}

/** That one failure is enough, whatever `MaxErrors` is, and that no runs at all are a success, are guesses. */
export function overviewOf(runs: AssociationRun[]) {
  const counts: Record<string, number> = {};
  for (const { status } of runs) counts[status] = (counts[status] ?? 0) + 1;
  const Status = ['Failed', 'Pending'].find((status) => counts[status]) ?? 'Success';
  return { Status, DetailedStatus: Status, AssociationStatusAggregatedCount: counts };
}

export class Association {
  request: AssociationRequest;
  version = 0;
  /** Oldest first. */
  readonly executions: Execution[] = [];
  /** The last execution on all the targets, and then one for each node that has appeared since. */
  private round: Execution[] = [];
  private dueAt = Infinity;

  constructor(
    readonly id: string,
    private readonly services: Services,
    /** The nodes that SSM knows. */
    private readonly managed: () => Instance[],
  ) {}

  /** Each target's latest run. That a terminated node no longer counts is a guess. */
  get runs(): AssociationRun[] {
    return this.round.flatMap(({ runs }) => runs).filter(({ instance }) => !instance.terminated);
  }

  get status(): string {
    return overviewOf(this.runs).Status;
  }

  update(request: AssociationRequest): void {
    const { Targets = [], MaxConcurrency = '100%', MaxErrors = '100%', ScheduleExpression } = request;
    if (Targets.length < 1 || Targets.length > MAX_TARGETS) {
      throw new ApiError('InvalidTarget', `An association has 1 to ${MAX_TARGETS} targets.`);
    }
    if (this.version >= MAX_VERSIONS) {
      throw new ApiError('AssociationVersionLimitExceeded', `An association has at most ${MAX_VERSIONS} versions.`);
    }
    for (const figure of [MaxConcurrency, MaxErrors]) share(figure, 0);
    scriptOf(request, this.services);
    this.dueAt = Date.now() + intervalMs(ScheduleExpression);
    this.request = { ...request, MaxConcurrency, MaxErrors };
    this.version++;
    if (request.ApplyOnlyAtCronInterval) this.endRound();
    else this.runOnAll();
  }

  runOnAll(): void {
    this.endRound();
    this.execute(this.targets());
  }

  /** Runs that have started go on. */
  endRound(): void {
    for (const run of this.runs) if (run.phase === 'waiting') run.skip();
    this.round = [];
  }

  /** Each gets an execution of its own, so the rate controls do not hold it back. */
  addNewcomers(isNoticed: (instance: Instance) => boolean): void {
    if (this.request.ApplyOnlyAtCronInterval) return;
    const covered = new Set(this.runs.map(({ instance }) => instance));
    for (const instance of this.targets().filter(isNoticed)) if (!covered.has(instance)) this.execute([instance]);
  }

  /** Starts what the rate controls and `isFree` allow. */
  advance(isFree: (run: AssociationRun) => boolean, start: (run: AssociationRun) => void): void {
    if (Date.now() >= this.dueAt) {
      this.dueAt = Date.now() + intervalMs(this.request.ScheduleExpression);
      this.runOnAll();
    }
    for (const { request, runs } of this.round) {
      const living = runs.filter(({ instance }) => !instance.terminated);
      const errors = living.filter(({ status }) => status === 'Failed').length;
      const busy = living.filter(({ status, phase }) => status === 'Pending' && phase !== 'waiting').length;
      let slots = Math.max(share(request.MaxConcurrency, runs.length), 1) - busy;
      for (const run of living.filter(({ phase }) => phase === 'waiting')) {
        if (errors > share(request.MaxErrors, runs.length)) run.skip();
        else if (slots > 0 && isFree(run)) {
          slots--;
          start(run);
        }
      }
    }
  }

  private targets(): Instance[] {
    return this.managed().filter((instance) => this.request.Targets.every((target) => matches(instance, target)));
  }

  private execute(instances: Instance[]): void {
    const { id, version, request } = this;
    const runs = instances.map((instance) => new AssociationRun(instance, { id, request }, this.services));
    const execution = { id: randomUUID(), version, request, createdAt: new Date(), runs };
    this.executions.push(execution);
    this.round.push(execution);
  }
}
