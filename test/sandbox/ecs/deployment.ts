import type { TaskDefinition } from '@aws-sdk/client-ecs';
import { countTasks } from './describe';
import { failureThreshold } from './rolling';
import { type ContainerInstance, type Service, setMembership, type Task } from './state';

/** ECS slows a service whose tasks fail to start ("Amazon ECS service throttle logic"). The length is ours. */
const RELAUNCH_DELAY_MS = 1000;

/** One version of a service. Its id is its tasks' `startedBy`. */
export interface Deployment {
  readonly id: string;
  readonly definition: TaskDefinition;
  service: Service;
  state: 'IN_PROGRESS' | 'COMPLETED' | 'FAILED';
  /** Since a task last started (SDK, `Deployment.failedTasks`). */
  failedTasks: number;
  hasRun: boolean;
}

/** What makes a new deployment when it changes. */
const versionOf = ({ taskDefinition, placementConstraints = [], capacityProviderStrategy = [] }: Service) =>
  JSON.stringify([taskDefinition, placementConstraints, capacityProviderStrategy]);

/** A service with its deployments and tasks. */
export class DeployedService {
  /** Those that have not stopped. */
  readonly tasks = new Set<Task>();
  /** The instances where a daemon is due and has not been placed. */
  readonly unserved = new Set<ContainerInstance>();
  /** Where a start has just failed, and until when none is tried there. */
  readonly resting = new Map<ContainerInstance, number>();
  /** In the service's whole life. */
  failedStarts = 0;
  /** The scheduler must look at every instance again. */
  isNew = true;
  /** Every instance refused its last task. */
  isShortOfRoom = false;
  /** The deployment that was last asked for. It is not the primary one once the circuit breaker has rolled back. */
  requested: Deployment;
  primary: Deployment;
  private deployments: Deployment[] = [];
  private lastCompleted?: Deployment;

  constructor(private readonly newId: () => string) {}

  get service(): Service {
    return this.primary.service;
  }

  get isDaemon(): boolean {
    return this.service.schedulingStrategy === 'DAEMON';
  }

  get desiredCount(): number {
    if (!this.isDaemon) return this.service.desiredCount ?? 1;
    return [...this.tasks].filter((task) => task.desiredStatus === 'RUNNING').length + this.unserved.size;
  }

  /** A return to a version that still has tasks keeps them, which is a guess. */
  update(service: Service, definition: TaskDefinition): void {
    const same = this.deployments.find((it) => versionOf(it.service) === versionOf(service));
    const id = same?.id ?? this.newId();
    this.requested = { id, definition, service, state: 'IN_PROGRESS', failedTasks: 0, hasRun: false };
    this.makePrimary(this.requested);
  }

  /** A daemon's task is kept when only the constraints change, if its instance still meets them. */
  isCurrent(task: Task): boolean {
    return this.isDaemon
      ? task.definition.taskDefinitionArn === this.service.taskDefinition
      : task.startedBy === this.primary.id;
  }

  noteChange(task: Task, instance: ContainerInstance | undefined): void {
    const { primary } = this;
    const hasJustStopped = task.lastStatus === 'STOPPED' && this.tasks.has(task);
    setMembership(this.tasks, task, task.lastStatus !== 'STOPPED');
    if (task.lastStatus === 'RUNNING' && this.isCurrent(task)) Object.assign(primary, { hasRun: true, failedTasks: 0 });
    if (!hasJustStopped || task.stopCode !== 'TaskFailedToStart') return;

    this.failedStarts++;
    if (instance) this.resting.set(instance, task.stoppedAt + RELAUNCH_DELAY_MS);
    if (!this.isCurrent(task) || primary.hasRun || primary.state !== 'IN_PROGRESS') return;
    if (++primary.failedTasks < failureThreshold(this.service)) return;
    primary.state = 'FAILED';
    if (this.service.deploymentConfiguration.deploymentCircuitBreaker.rollback && this.lastCompleted) {
      this.makePrimary({ ...this.lastCompleted, state: 'IN_PROGRESS' });
    }
  }

  /** The instances whose rest is over, which are forgotten. */
  takeRested(now: number): ContainerInstance[] {
    const rested = [...this.resting].filter(([, until]) => until <= now).map(([instance]) => instance);
    for (const instance of rested) this.resting.delete(instance);
    return rested;
  }

  /** As the SDK's `ServicesStable` waiter has it: one deployment, with all its tasks running. */
  isSteady(): boolean {
    for (const task of this.tasks) {
      if (task.lastStatus !== 'RUNNING' || task.desiredStatus !== 'RUNNING' || !this.isCurrent(task)) return false;
    }
    return this.tasks.size === this.desiredCount;
  }

  completeIfSteady(): void {
    if (this.primary.state !== 'IN_PROGRESS' || !this.isSteady()) return;
    this.primary.state = 'COMPLETED';
    this.lastCompleted = this.primary;
    this.deployments = [this.primary];
  }

  /** Its part of the SDK's `Service`. */
  describe() {
    const counts = (tasks: Task[]) => ({
      runningCount: countTasks(tasks, 'RUNNING'),
      pendingCount: countTasks(tasks, 'PENDING'),
    });
    const deployments = this.deployments.map((it) => {
      const isPrimary = it === this.primary;
      return {
        id: it.id,
        status: isPrimary ? 'PRIMARY' : 'ACTIVE',
        taskDefinition: it.service.taskDefinition,
        rolloutState: it.state,
        failedTasks: it.failedTasks,
        ...counts([...this.tasks].filter((task) => (this.isCurrent(task) ? isPrimary : task.startedBy === it.id))),
      };
    });
    return { desiredCount: this.desiredCount, ...counts([...this.tasks]), deployments };
  }

  private makePrimary(deployment: Deployment): void {
    this.primary = deployment;
    this.deployments = [deployment, ...this.deployments.filter(({ id }) => id !== deployment.id)];
    this.isNew = true;
  }
}
