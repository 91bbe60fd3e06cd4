import { formatIdList } from '../../../lib/model/cpu-set';
import type { PlaceholderSpec } from '../../../lib/model/spec';
import { ECS_LABELS } from '../../platform/docker/ecs-labels';
import type { DockerEvent } from '../../platform/docker/events';
import type { Cpuset, Docker, DockerContainer } from '../../platform/docker/types';
import { describeError } from '../../platform/errors';
import type { Log } from '../../platform/log';
import { allEnded } from '../../platform/retrier';
import type { AssignmentFile } from './assignment-file';
import { ContainerQueues } from './container-queues';
import type { CoreLayout } from './core-layout';
import { EarlyPinning } from './early-pinning';
import { isManaged, type ManagedContainer, toManaged } from './managed-container';
import { type Assignment, type CpuPlan, type Locations, planCpus } from './plan';
import type { Cgroups } from './ports';

/** The ECS agent gives up starting a container well within this, and then leaves it lying for hours. */
const ABANDONED_AFTER_MS = 5 * 60_000;

/** After this, a container counts as holding too much memory to have it bound to a NUMA node. */
const LONG_RUNNING_AFTER_MS = 30_000;

export interface PinnerContext {
  readonly layout: CoreLayout;
  readonly locations: Locations;
  readonly placeholder: PlaceholderSpec;
  readonly docker: Docker;
  readonly cgroups: Cgroups;
  readonly file: Pick<AssignmentFile, 'load' | 'save'>;
  readonly log: Pick<Log, 'info' | 'warn'>;
  now(): number;
}

/**
 * Keeps containers' cpusets as the plan has them. It runs on Docker's events, apart from the node's passes.
 *
 * Planning is synchronous, so plans never overlap and each sees every known container. Only calls to Docker overlap.
 */
export class Pinner {
  /** By container: why Docker's last call for it failed. */
  private readonly failures = new Map<string, { readonly message: string; readonly isRepeated: boolean }>();
  private readonly known = new Map<string, ManagedContainer>();
  /** By container: when it was created, on the steady clock. */
  private readonly creationTimes = new Map<string, number>();
  private readonly targets = new Map<string, Cpuset>();
  private readonly queues = new ContainerQueues();
  private readonly earlyPinning: EarlyPinning;
  private currentPlan: CpuPlan;
  private saved: readonly Assignment[];
  /** Until Docker's list has been read, a container that is not known may yet be running. */
  private hasFullList = false;
  /** Resolves when the shared containers have made every move asked of them so far. */
  private vacated: Promise<unknown> = Promise.resolve();

  constructor(private readonly context: PinnerContext) {
    this.earlyPinning = new EarlyPinning(context.cgroups, context.now);
    this.saved = context.file.load();
    this.currentPlan = planCpus(context.layout, [], [], context.locations);
  }

  get plan(): CpuPlan {
    return this.currentPlan;
  }

  get containers(): ManagedContainer[] {
    return [...this.known.values()];
  }

  /** Only repeated failures: a call also fails, once, when its container happens to end meanwhile. */
  get errors(): string[] {
    return [...this.failures.values()].filter(({ isRepeated }) => isRepeated).map(({ message }) => message);
  }

  handle(event: DockerEvent): void {
    if (event.action === 'connected' || event.action === 'disconnected') {
      this.hasFullList = false;
      return;
    }
    const { action, id, labels } = event;
    if (!isManaged(labels, this.context.placeholder)) return;
    const created = action === 'create' && !this.known.has(id) ? this.context.docker.peek(id) : undefined;
    if (created) {
      this.record(id, created);
      this.replan();
      return;
    }
    // At once, since the next task may be created before Docker has answered.
    if (action === 'die' && this.known.has(id)) {
      this.record(id, undefined);
      this.replan();
    }
    void this.verify(id);
  }

  /** Inspects every container, and corrects whatever was missed or was changed from outside. */
  async synchronize(): Promise<void> {
    const { docker, placeholder } = this.context;
    const listed = (await docker.list(ECS_LABELS.taskArn)).filter(({ labels }) => isManaged(labels, placeholder));
    const ids = new Set([...this.known.keys(), ...listed.map(({ id }) => id)]);
    await allEnded([...ids].map((id) => this.inspect(id).catch((error) => this.recordUninspected(id, error))));
    this.hasFullList = true;
    this.replan(ids);
  }

  /** Tries again what failed, and looks for failed starts, which Docker does not announce. */
  async followUp(): Promise<void> {
    const unstarted = this.containers.filter(({ phase }) => phase === 'created').map(({ id }) => id);
    await Promise.all([...new Set([...this.failures.keys(), ...unstarted])].map((id) => this.verify(id)));
  }

  /** If Docker hangs on one container, the others must still be pinned, and that one must keep its cores. */
  private recordUninspected(id: string, error: unknown): void {
    if (!this.known.has(id)) {
      const container = this.context.docker.peek(id);
      if (!container) throw error;
      this.record(id, { ...container, phase: 'running' });
    }
    this.fail(id, error);
  }

  private async verify(id: string): Promise<void> {
    try {
      await this.inspect(id);
    } catch (error) {
      return this.fail(id, error);
    }
    this.replan(new Set([id]));
  }

  private inspect(id: string): Promise<void> {
    return this.queues.run(id, async () => this.record(id, await this.context.docker.inspect(id)));
  }

  private record(id: string, container: DockerContainer | undefined): void {
    const isAbandoned = container?.phase === 'created' && this.ageOf(container) > ABANDONED_AFTER_MS;
    if (container && container.phase !== 'ended' && !isAbandoned) {
      this.known.set(id, toManaged(container));
      this.creationTimes.set(id, this.creationTimeOf(container));
    } else {
      for (const map of [this.known, this.creationTimes, this.targets, this.failures]) map.delete(id);
      this.earlyPinning.end(id);
    }
  }

  /** Docker gives the wall clock's time, which can step. So it is converted once, when the container is first seen. */
  private creationTimeOf({ id, createdAt }: Pick<DockerContainer, 'id' | 'createdAt'>): number {
    return this.creationTimes.get(id) ?? this.context.now() - Math.max(0, Date.now() - createdAt);
  }

  private ageOf(container: Pick<DockerContainer, 'id' | 'createdAt'>): number {
    return this.context.now() - this.creationTimeOf(container);
  }

  /** @param inspected containers to compare with their targets even if those have not changed */
  private replan(inspected: ReadonlySet<string> = new Set()): void {
    if (!this.hasFullList) return;
    const { layout, locations } = this.context;
    const containers = this.containers.sort((a, b) => a.createdAt - b.createdAt);
    const planned = containers.map((container) => ({
      ...container,
      isLongRunning: container.phase === 'running' && this.ageOf(container) > LONG_RUNNING_AFTER_MS,
    }));
    this.currentPlan = planCpus(layout, planned, this.saved, locations);
    this.save(this.currentPlan.assignments);

    const assignments = new Map(this.saved.map((assignment) => [assignment.id, assignment]));
    const shared = formatIdList(this.currentPlan.shared);
    const allMemory = formatIdList(layout.topology.nodes.flatMap(({ id, memoryMiB }) => (memoryMiB === 0 ? [] : [id])));
    const moves = containers.flatMap((container) => {
      const { cpus, mems } = assignments.get(container.id) ?? {};
      const unbound = container.mems && allMemory;
      const target = { cpus: cpus ? formatIdList(cpus) : shared, mems: mems ? formatIdList(mems) : unbound };
      const former = this.targets.get(container.id);
      if (former && isSame(former, target)) return inspected.has(container.id) ? [{ container, target: former }] : [];
      this.targets.set(container.id, target);
      return [{ container, target }];
    });

    // Shared containers leave before a dedicated one arrives: in the cgroups, and again in Docker.
    const leaving = moves.filter(({ container }) => !assignments.has(container.id));
    const left = leaving.map(({ container, target }) => this.move(container, target));
    this.vacated = Promise.all([this.vacated, ...left]).then(() => undefined);
    for (const { container, target } of moves) {
      if (assignments.has(container.id)) void this.move(container, target, this.vacated);
    }
  }

  private save(assignments: readonly Assignment[]): void {
    const before = new Set(this.saved);
    const added = assignments.filter((assignment) => !before.has(assignment));
    if (added.length > 0 || assignments.length !== before.size) this.context.file.save(assignments);
    this.saved = assignments;
    for (const { id, cpus, unmet } of added) {
      const { task, name, cpuClass } = this.known.get(id) ?? {};
      this.context.log.info('a container has its own CPUs', { task, name, cpuClass, cpus: formatIdList(cpus), unmet });
    }
  }

  /** Never rejects: a container that cannot be moved must not keep another from its CPUs. */
  private async move(container: ManagedContainer, target: Cpuset, after?: Promise<unknown>): Promise<void> {
    const { id } = container;
    const { cgroups, docker } = this.context;
    const hasStrayed = (cgroups.readCpus(container) ?? target.cpus) !== target.cpus;
    if (hasStrayed || !isSame(container, target)) this.earlyPinning.begin(container, target);
    await after;
    await this.queues.run(id, async () => {
      const isCurrent = () => this.targets.get(id) === target;
      const recorded = this.known.get(id);
      if (!recorded || !isCurrent()) return;
      try {
        if (hasStrayed || !isSame(recorded, target)) await docker.update(id, target);
        if (this.known.has(id)) this.known.set(id, { ...recorded, ...target });
        this.failures.delete(id);
      } catch (error) {
        if (this.known.has(id)) this.fail(id, error);
      }
      if (isCurrent()) this.earlyPinning.end(id);
    });
  }

  private fail(id: string, error: unknown): void {
    const message = `cannot pin the container ${id.slice(0, 12)}: ${describeError(error)}`;
    const earlier = this.failures.get(id);
    if (earlier && !earlier.isRepeated) this.context.log.warn(message);
    this.failures.set(id, { message, isRepeated: earlier !== undefined });
  }
}

function isSame(a: Cpuset, b: Cpuset): boolean {
  return a.cpus === b.cpus && a.mems === b.mems;
}
