import {
  DeleteAttributesCommand,
  DescribeContainerInstancesCommand,
  DescribeServicesCommand,
  DescribeTasksCommand,
  type ECSClient,
  type Failure,
  ListContainerInstancesCommand,
  PutAttributesCommand,
  StartTaskCommand,
  StopTaskCommand,
  type Task,
  UpdateContainerInstancesStateCommand,
} from '@aws-sdk/client-ecs';
import type { LeavingMark } from '../../../lib/model/leaving';
import { ATTRIBUTES, MAX_ATTRIBUTES, PLACEHOLDER_CONTAINER, TAGS } from '../../../lib/model/names';
import { liveFamilies, reservationOfGroup, taskGroupOf } from '../../../lib/model/placeholders';
import { MIN_MEMORY_MIB } from '../../../lib/model/quantities';
import type { CoreSpec } from '../../../lib/model/spec';
import { isAwsError } from '../../platform/aws/clients';
import { PAGE_SIZE, type Roll } from '../leaving/budget-plan';
import type { DescribedPlaceholder, Ecs, InstanceLoad, SliceLabel } from './ports';

/** How long a node uses a fallback task family before it tries the preferred one again, which a deploy may add. */
const FALLBACK_MS = 10 * 60_000;
const TASKS_PER_DESCRIBE = 100;
const SERVICES_PER_DESCRIBE = 10;

type InstanceStatus = 'ACTIVE' | 'DRAINING';

async function inBatches<T>(ids: readonly string[], size: number, call: (batch: string[]) => Promise<T[] | undefined>) {
  const results: T[] = [];
  for (let start = 0; start < ids.length; start += size)
    results.push(...((await call(ids.slice(start, start + size))) ?? []));
  return results;
}

function failureOf(failures: readonly Failure[] = []): Error {
  const reasons = failures.map(({ reason, detail }) => (detail ? `${reason} (${detail})` : reason));
  return new Error(`ECS answered ${reasons.join(', ') || 'with nothing'}`);
}

/** A placeholder describes itself, through its group and overrides, so that it can be counted without the state. */
function labelOf({ group = '', overrides }: Task): SliceLabel {
  const { cpu, memoryReservation } =
    overrides?.containerOverrides?.find(({ name }) => name === PLACEHOLDER_CONTAINER) ?? {};
  const name = reservationOfGroup(group) ?? 'unnamed';
  return cpu
    ? { name, resource: 'cpu', size: cpu }
    : { name, resource: 'memory', size: memoryReservation ?? MIN_MEMORY_MIB };
}

/** A stack that lacks a family has neither its task definition nor the grant. Either way, no task was started. */
function isFamilyUnavailable(error: unknown): boolean {
  return (
    isAwsError(error, 'AccessDeniedException') ||
    ['ClientException', 'InvalidParameterException'].some((name) => isAwsError(error, name, /task ?definition/i))
  );
}

const markedAs = (...marks: LeavingMark[]) => `attribute:${ATTRIBUTES.leaving} in [${marks.join(', ')}]`;

/** A node has a state once its agent has seen it registered. One of an earlier release has no mark. */
const IN_SERVICE = [
  'agentConnected == true',
  `attribute:${ATTRIBUTES.state} in [ready, degraded]`,
  `(attribute:${ATTRIBUTES.leaving} !exists or ${markedAs('no', 'waiting')})`,
];

export class EcsApi implements Ecs {
  private readonly cluster: string;
  private fellBackAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly client: Pick<ECSClient, 'send'>,
    private readonly spec: CoreSpec,
    private readonly now = () => performance.now(),
  ) {
    this.cluster = spec.cluster;
  }

  async startPlaceholder(containerInstance: string, label: SliceLabel): Promise<string | undefined> {
    const { liveFamily } = this.spec.placeholder;
    const [best = liveFamily] = this.now() - this.fellBackAt < FALLBACK_MS ? [] : liveFamilies(this.spec.placeholder);
    try {
      return await this.startTask(best, containerInstance, label);
    } catch (error) {
      if (best === liveFamily || !isFamilyUnavailable(error)) throw error;
    }
    const arn = await this.startTask(liveFamily, containerInstance, label);
    this.fellBackAt = this.now();
    return arn;
  }

  private async startTask(family: string, containerInstance: string, { name, resource, size }: SliceLabel) {
    const sizes =
      resource === 'memory' ? { memoryReservation: size } : { memoryReservation: MIN_MEMORY_MIB, cpu: size };
    const { tasks, failures } = await this.client.send(
      new StartTaskCommand({
        cluster: this.cluster,
        containerInstances: [containerInstance],
        // No revision: a deploy deregisters the one that was current when the instance was launched.
        taskDefinition: family,
        group: taskGroupOf(name),
        startedBy: 'ecs-hpc',
        tags: [{ key: TAGS.placeholder, value: 'true' }],
        overrides: { containerOverrides: [{ name: PLACEHOLDER_CONTAINER, ...sizes }] },
      }),
    );
    const arn = tasks?.[0]?.taskArn;
    if (arn || failures?.some(({ reason }) => reason?.startsWith('RESOURCE:'))) return arn;
    throw failureOf(failures);
  }

  async stopPlaceholder(arn: string): Promise<'stopped' | 'denied'> {
    try {
      await this.client.send(new StopTaskCommand({ cluster: this.cluster, task: arn, reason: 'Released by ecs-hpc' }));
    } catch (error) {
      if (isAwsError(error, 'AccessDeniedException')) return 'denied';
      if (!isAwsError(error, 'InvalidParameterException', /not found/i)) throw error;
    }
    return 'stopped';
  }

  async describePlaceholders(arns: readonly string[]): Promise<DescribedPlaceholder[]> {
    return (await this.describeTasks(arns)).map((task) => ({
      ...labelOf(task),
      arn: task.taskArn ?? '',
      stopping: task.desiredStatus === 'STOPPED',
    }));
  }

  async findDaemonServiceTasks(arns: readonly string[]): Promise<Map<string, boolean>> {
    const tasks = await this.describeTasks(arns);
    const serviceOf = ({ group = '' }: Task) => /^service:(.+)/.exec(group)?.[1];
    const names = [...new Set(tasks.flatMap((task) => serviceOf(task) ?? []))];
    const services = await inBatches(names, SERVICES_PER_DESCRIBE, async (batch) => {
      return (await this.client.send(new DescribeServicesCommand({ cluster: this.cluster, services: batch }))).services;
    });
    const strategies = new Map(
      services.map(({ serviceName, schedulingStrategy }) => [serviceName, schedulingStrategy]),
    );
    // A service that ECS does not describe yet gives no verdict, since a wrong one would be remembered.
    const decided = tasks.filter((task) => serviceOf(task) === undefined || strategies.has(serviceOf(task)));
    return new Map(decided.map((task) => [task.taskArn ?? '', strategies.get(serviceOf(task)) === 'DAEMON']));
  }

  async isDraining(containerInstance: string): Promise<boolean> {
    return (await this.describeLoad(containerInstance)).isDraining;
  }

  async describeLoad(containerInstance: string): Promise<InstanceLoad> {
    const { containerInstances, failures } = await this.client.send(
      new DescribeContainerInstancesCommand({ cluster: this.cluster, containerInstances: [containerInstance] }),
    );
    if (!containerInstances?.[0]) throw failureOf(failures);
    const { status, runningTasksCount = 0, pendingTasksCount = 0 } = containerInstances[0];
    return { isDraining: status === 'DRAINING', tasks: runningTasksCount + pendingTasksCount };
  }

  async callRoll(): Promise<Roll> {
    // In the order in which a node passes through them, so that one that moves meanwhile is not missed.
    const inService = await this.listAll('ACTIVE', IN_SERVICE);
    const claiming = await this.listAll('ACTIVE', [markedAs('claimed', 'yes')]);
    return { inService, claiming, draining: await this.listAll('DRAINING', []) };
  }

  async countUpToPage(which: 'waiting' | 'draining'): Promise<number> {
    const page = which === 'waiting' ? this.listPage('ACTIVE', [markedAs('waiting')]) : this.listPage('DRAINING', []);
    const { containerInstanceArns = [], nextToken } = await page;
    return nextToken ? PAGE_SIZE : containerInstanceArns.length;
  }

  drain(containerInstance: string): Promise<void> {
    return this.setStatus(containerInstance, 'DRAINING');
  }

  activate(containerInstance: string): Promise<void> {
    return this.setStatus(containerInstance, 'ACTIVE');
  }

  private async setStatus(containerInstance: string, status: InstanceStatus): Promise<void> {
    const { failures } = await this.client.send(
      new UpdateContainerInstancesStateCommand({
        cluster: this.cluster,
        containerInstances: [containerInstance],
        status,
      }),
    );
    if (failures?.length) throw failureOf(failures);
  }

  async putAttributes(containerInstance: string, values: Readonly<Record<string, string>>): Promise<void> {
    const attributes = Object.entries(values).map(([name, value]) => ({ name, value, targetId: containerInstance }));
    await this.client.send(new PutAttributesCommand({ cluster: this.cluster, attributes }));
  }

  async deleteAttributes(containerInstance: string, names: readonly string[]): Promise<void> {
    const all = names.map((name) => ({ name, targetId: containerInstance }));
    for (let at = 0; at < all.length; at += MAX_ATTRIBUTES) {
      const attributes = all.slice(at, at + MAX_ATTRIBUTES);
      await this.client.send(new DeleteAttributesCommand({ cluster: this.cluster, attributes }));
    }
  }

  private async listAll(status: InstanceStatus, terms: readonly string[]): Promise<string[]> {
    const arns: string[] = [];
    let token: string | undefined;
    do {
      const { containerInstanceArns = [], nextToken } = await this.listPage(status, terms, token);
      arns.push(...containerInstanceArns);
      token = nextToken;
    } while (token);
    return arns;
  }

  /** Of this capacity's instances. */
  private listPage(status: InstanceStatus, terms: readonly string[], nextToken?: string) {
    const filter = [`attribute:${ATTRIBUTES.capacity} == ${this.spec.capacity}`, ...terms].join(' and ');
    return this.client.send(new ListContainerInstancesCommand({ cluster: this.cluster, status, filter, nextToken }));
  }

  private describeTasks(arns: readonly string[]): Promise<Task[]> {
    return inBatches(arns, TASKS_PER_DESCRIBE, async (tasks) => {
      return (await this.client.send(new DescribeTasksCommand({ cluster: this.cluster, tasks }))).tasks;
    });
  }
}
