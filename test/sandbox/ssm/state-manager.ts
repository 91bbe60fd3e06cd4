import { setTimeout as sleep } from 'node:timers/promises';
import { type Api, ApiError, page, tagKeys, toRecord } from '../api';
import type { Faults } from '../faults';
import type { Instance } from '../node/instance';
import { Association, overviewOf } from './association';
import type { AssociationRequest, AssociationRun, Services } from './association-run';

/** How often the SSM agent asks for its associations (agent/appconfig/constants.go). */
export const SSM_POLL_MS = 10 * 60_000;
const TICK_MS = 20;

const paged = <T>(all: T[], { MaxResults, NextToken, Filters }) => {
  if (Filters) throw new ApiError('ValidationException', 'The sandbox does not model Filters.');
  return page(all, { size: MaxResults, token: NextToken, max: 50, error: 'ValidationException' });
};

export class StateManager {
  /**
   * How long a node that has not registered with ECS is left to boot. AWS gives no figure. This is the SSM agent's
   * wait for its tags to take effect (`defaultRetryWaitOnBootInSeconds`).
   */
  bootGraceMs = 30_000;
  /** How long a new node goes unnoticed, unless the association runs on all its targets meanwhile. */
  newNodeDelayMs = 0;
  onRunEnded?: (association: Association, run: AssociationRun) => void;
  private readonly byId = new Map<string, Association>();
  /** The SSM agent has one worker for all associations (`documentWorkersLimit`). */
  private readonly busy = new Set<Instance>();
  private readonly firstSeen = new WeakMap<Instance, number>();
  private readonly timer = setInterval(() => this.dispatch(), TICK_MS).unref();
  private closed = false;

  constructor(
    private readonly services: Services,
    private readonly faults: Faults,
    private readonly instances: () => Instance[],
  ) {}

  get associations(): Association[] {
    return [...this.byId.values()];
  }

  /** Creates or updates. The runs start at the next tick, so nothing that follows at once can count on them. */
  put(id: string, request: AssociationRequest): Association {
    const managed = () => this.instances().filter(({ ssmOnline }) => ssmOnline);
    const association = this.byId.get(id) ?? new Association(id, this.services, managed);
    association.update(request);
    this.byId.set(id, association);
    return association;
  }

  delete(id: string): void {
    this.byId.get(id)?.endRound();
    this.byId.delete(id);
  }

  /** Every schedule falls due now. Resolves as `idle` does. */
  runScheduled(): Promise<void> {
    for (const association of this.associations) if (association.request.ScheduleExpression) association.runOnAll();
    return this.idle();
  }

  /** Resolves once no run is in progress, and none can start. */
  async idle(): Promise<void> {
    for (this.dispatch(); this.busy.size > 0 && !this.closed; this.dispatch()) await sleep(TICK_MS);
  }

  close(): void {
    this.closed = true;
    clearInterval(this.timer);
  }

  api(): Api {
    const about = (id: string) => ({
      resource: this.services.account.arn('ssm', `association/${id}`),
      context: tagKeys(toRecord(this.byId.get(id)?.request.Tags), 'aws:ResourceTag'),
    });
    const access = ({ AssociationId }) => [about(AssociationId)];
    return {
      DescribeAssociation: { access, run: (input) => ({ AssociationDescription: describe(this.get(input)) }) },
      DescribeAssociationExecutions: { access, run: (input) => this.listExecutions(input) },
      DescribeAssociationExecutionTargets: { access, run: (input) => this.listTargets(input) },
      ListAssociations: {
        run: (input) => {
          const { items, next } = paged(this.associations, { ...input, Filters: input.AssociationFilterList });
          return { Associations: items.map(describe), NextToken: next };
        },
      },
      StartAssociationsOnce: {
        access: ({ AssociationIds = [] }) => AssociationIds.map(about),
        run: ({ AssociationIds = [] }) => {
          for (const AssociationId of AssociationIds) this.get({ AssociationId }).runOnAll();
          return {};
        },
      },
    };
  }

  private dispatch(): void {
    if (this.closed) return;
    for (const association of this.associations) {
      association.addNewcomers((instance) => this.isNoticed(instance));
      association.advance(
        (run) => this.isFree(run),
        async (run) => {
          this.busy.add(run.instance);
          await run.start();
          this.busy.delete(run.instance);
          this.onRunEnded?.(association, run);
        },
      );
    }
  }

  private isNoticed(instance: Instance): boolean {
    if (!this.firstSeen.has(instance)) this.firstSeen.set(instance, Date.now());
    return Date.now() - this.firstSeen.get(instance) >= this.newNodeDelayMs;
  }

  private isFree(run: AssociationRun): boolean {
    const { instance } = run;
    const delayMs = this.faults.associationDelayMs + (instance.containerInstanceArn ? 0 : this.bootGraceMs);
    if (Date.now() - run.createdAt < delayMs) return false;
    return instance.ssmOnline && instance.ssmConnected && !this.busy.has(instance) && run.isKnownToNode();
  }

  private get({ AssociationId }): Association {
    const association = this.byId.get(AssociationId);
    if (!association) throw new ApiError('AssociationDoesNotExist', 'The specified association does not exist.');
    return association;
  }

  /** Newest first. */
  private listExecutions(input) {
    const { items, next } = paged([...this.get(input).executions].reverse(), input);
    const AssociationExecutions = items.map(({ id, version, createdAt, runs }) => ({
      AssociationId: input.AssociationId,
      AssociationVersion: String(version),
      ExecutionId: id,
      Status: overviewOf(runs).Status,
      CreatedTime: createdAt,
    }));
    return { AssociationExecutions, NextToken: next };
  }

  private listTargets(input) {
    const { AssociationId, ExecutionId } = input;
    const execution = this.get(input).executions.find(({ id }) => id === ExecutionId);
    if (!execution) throw new ApiError('AssociationExecutionDoesNotExist', 'The execution does not exist.');
    const { items, next } = paged(execution.runs, input);
    const AssociationExecutionTargets = items.map(({ instance, status }) => ({
      AssociationId,
      ExecutionId,
      ResourceId: instance.id,
      ResourceType: 'ManagedInstance',
      Status: status,
    }));
    return { AssociationExecutionTargets, NextToken: next };
  }
}

function describe({ id, version, request, runs, executions }: Association) {
  const { Tags: _, ...settings } = request;
  return {
    DocumentVersion: '$DEFAULT',
    ...settings,
    AssociationId: id,
    AssociationVersion: String(version),
    Overview: overviewOf(runs),
    LastExecutionDate: executions.at(-1)?.createdAt,
  };
}
