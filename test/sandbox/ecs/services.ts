import type { TaskDefinition } from '@aws-sdk/client-ecs';
import { DeployedService, type Deployment } from './deployment';
import { isMember, MAX_PROVISIONING, placeOnAny, providersFor } from './placement';
import { planRolling } from './rolling';
import {
  type Changes,
  type ContainerInstance,
  finish,
  instancesIn,
  isWanted,
  type LiveState,
  requestStop,
  type Service,
  setMembership,
  type Task,
  type TaskRequest,
  tasksOn,
} from './state';

export interface Rollout {
  /** Of the deployment that was last asked for. */
  readonly state: Deployment['state'];
  /** Whether all its tasks run now, and no others. */
  readonly isSteady: boolean;
  /** In the service's whole life. */
  readonly failedStarts: number;
}

/** The service scheduler, by the developer guide's "Amazon ECS service deployment controllers and strategies". */
export class Services {
  /** By `CLUSTER/NAME`. */
  private readonly byName = new Map<string, DeployedService>();
  /** Known by the task, since it outlasts its service. */
  private readonly daemonTasks = new WeakSet<Task>();
  private deploymentCount = 0;

  constructor(
    private readonly state: LiveState,
    private readonly now: () => number,
    private readonly newTask: (cluster: string, definition: TaskDefinition, request: TaskRequest) => Task,
  ) {}

  put(service: Service, definition: TaskDefinition): void {
    const key = `${service.cluster}/${service.serviceName}`;
    const newId = () => `ecs-svc/1${String(++this.deploymentCount).padStart(18, '0')}`;
    if (!this.byName.has(key)) this.byName.set(key, new DeployedService(newId));
    this.byName.get(key).update({ ...service, taskDefinition: definition.taskDefinitionArn }, definition);
  }

  delete(cluster: string, serviceName: string): void {
    const deployed = this.find(cluster, serviceName);
    for (const task of deployed?.tasks ?? []) this.retract(task);
    // Their room is no longer held.
    for (const instance of deployed?.unserved ?? []) this.state.putInstance(instance);
    this.byName.delete(`${cluster}/${serviceName}`);
  }

  all(): Service[] {
    return Array.from(this.byName.values(), ({ service }) => service);
  }

  describe(cluster: string, serviceName: string) {
    return this.find(cluster, serviceName).describe();
  }

  rolloutOf(cluster: string, serviceName: string): Rollout | undefined {
    const found = this.find(cluster, serviceName);
    return found && { state: found.requested.state, isSteady: found.isSteady(), failedStarts: found.failedStarts };
  }

  isDaemonTask(task: Task): boolean {
    return this.daemonTasks.has(task);
  }

  /** ECS holds an instance's room for a daemon that does not fit yet. */
  isHeldForDaemon(instance: ContainerInstance): boolean {
    for (const { unserved } of this.byName.values()) if (unserved.has(instance)) return true;
    return false;
  }

  /** Daemons go first. */
  schedule(changes: Changes): void {
    for (const task of changes.tasks) {
      this.find(task.cluster, task.service)?.noteChange(task, this.state.instances.get(task.instanceArn));
    }
    for (const deployed of [...this.byName.values()].sort((a, b) => Number(b.isDaemon) - Number(a.isDaemon))) {
      const { cluster } = deployed.service;
      const rested = deployed.takeRested(this.now());
      const changed = deployed.isNew
        ? instancesIn(this.state, cluster)
        : [...new Set([...changes.instances, ...rested])].filter((it) => it.cluster === cluster);
      if (!deployed.isNew && changed.length + changes.tasks.size === 0) continue;

      if (deployed.isDaemon) for (const instance of changed) this.scheduleDaemon(deployed, instance);
      else if (deployed.isNew || this.concerns(deployed, changed, changes)) this.scheduleReplicas(deployed, changed);
      deployed.isNew = false;
      deployed.completeIfSteady();
    }
  }

  private find(cluster: string, serviceName?: string): DeployedService | undefined {
    return serviceName ? this.byName.get(`${cluster}/${serviceName}`) : undefined;
  }

  private scheduleDaemon(deployed: DeployedService, instance: ContainerInstance): void {
    const { service, definition } = deployed.primary;
    const constraints = [...(definition.placementConstraints ?? []), ...(service.placementConstraints ?? [])];
    const isDue = instance.status === 'ACTIVE' && isMember(this.state, instance, constraints);
    const alive = tasksOn(this.state, instance.arn).filter((task) => task.lastStatus !== 'STOPPED');
    const current = alive.find((task) => task.service === service.serviceName);
    // On a draining instance daemons stop after the replicas ("Draining Amazon ECS container instances").
    const outlastsReplicas = instance.status === 'DRAINING' && alive.some((it) => it.service && !this.isDaemonTask(it));
    if (current && !(deployed.isCurrent(current) && (isDue || outlastsReplicas))) this.retract(current);

    const isUnserved = isDue && (current ? !isWanted(current) : !this.launch(deployed, [instance]));
    // Tasks that wait may now have the room that was held.
    if (deployed.unserved.has(instance) && !isUnserved) this.state.putInstance(instance);
    setMembership(deployed.unserved, instance, isUnserved);
  }

  private concerns(deployed: DeployedService, changed: ContainerInstance[], { tasks }: Changes): boolean {
    const isOwn = (task: Task) => task.service === deployed.service.serviceName;
    return (
      deployed.isShortOfRoom ||
      [...tasks].some(isOwn) ||
      changed.some(({ status, arn }) => status !== 'ACTIVE' && tasksOn(this.state, arn).some(isOwn))
    );
  }

  private scheduleReplicas(deployed: DeployedService, changed: ContainerInstance[]): void {
    const { service } = deployed;
    const mustGo = (task: Task) =>
      !deployed.isCurrent(task) || this.state.instances.get(task.instanceArn)?.status === 'DRAINING';
    const { stop, kept, start } = planRolling(service, [...deployed.tasks], mustGo);
    for (const task of stop) this.retract(task);

    const wasShort = deployed.isShortOfRoom;
    deployed.isShortOfRoom = false;
    if (start === 0) return;
    const { capacityProviderStrategy: strategy = [] } = service;
    const providers = strategy.length > 0 ? providersFor(strategy, kept + start).slice(kept) : [];
    const candidates = (wasShort ? changed : instancesIn(this.state, service.cluster)).filter(
      (instance) => !this.isHeldForDaemon(instance),
    );
    for (let index = 0; index < start && !deployed.isShortOfRoom; index++) {
      deployed.isShortOfRoom = !this.launch(deployed, candidates, providers[index]);
    }
  }

  /** A capacity provider's task that finds no room waits in PROVISIONING, and so asks for an instance. */
  private launch(deployed: DeployedService, candidates: ContainerInstance[], capacityProvider?: string): boolean {
    const { id, service, definition, state } = deployed.primary;
    if (state === 'FAILED') return false;
    const task = this.newTask(service.cluster, definition, {
      service: service.serviceName,
      group: `service:${service.serviceName}`,
      startedBy: id,
      placementConstraints: service.placementConstraints,
      capacityProvider,
    });
    const { resting } = deployed;
    if (!placeOnAny(this.state, task, resting.size > 0 ? candidates.filter((it) => !resting.has(it)) : candidates)) {
      // A waiting task would land on a resting instance at once.
      if (!capacityProvider || resting.size > 0 || this.state.waiting.size >= MAX_PROVISIONING) return false;
      this.state.putTask(task);
    }
    deployed.tasks.add(task);
    if (deployed.isDaemon) this.daemonTasks.add(task);
    return true;
  }

  private retract(task: Task): void {
    const why = ['ServiceSchedulerInitiated', 'Scaling activity initiated by the service scheduler'] as const;
    if (task.instanceArn) requestStop(this.state, task, ...why);
    else finish(this.state, task, this.now(), ...why);
  }
}
