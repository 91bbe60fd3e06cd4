import {
  type ContainerInstance,
  DescribeContainerInstancesCommand,
  ListContainerInstancesCommand,
  type Resource,
} from '@aws-sdk/client-ecs';
import { PARTITION_ATTRIBUTE } from '../../../lib/model/features/partitions/spec';
import { ATTRIBUTES } from '../../../lib/model/names';
import type { Figures } from '../../../lib/model/protocol';
import { Failure } from '../failure';
import { assembleFleet, type Fleet, type Instance } from '../fleet';
import { chunks } from '../pacing';
import { clusterOf, type Selection } from '../selection';
import type { Account } from './account';
import { readRecords } from './records';

const DESCRIBE_LIMIT = 100;
/** Keeps a filter inside ECS's 2,000 characters. */
const IDS_PER_FILTER = 50;
const BUILT_IN_ATTRIBUTE = /^(ecs|com\.amazonaws)\./;

function filtersFor({ capacity, instanceIds }: Selection): string[] {
  if (instanceIds) {
    return chunks(instanceIds, IDS_PER_FILTER).map((ids) => `ec2InstanceId in ['${ids.join("', '")}']`);
  }
  return [`attribute:${ATTRIBUTES.capacity} ${capacity === undefined ? 'exists' : `== ${capacity}`}`];
}

function figuresOf(resources: readonly Resource[] = []): Figures {
  const amount = (name: string) => resources.find((resource) => resource.name === name)?.integerValue ?? 0;
  return { memoryMiB: amount('MEMORY'), cpuUnits: amount('CPU') };
}

function instanceOf(described: ContainerInstance): Instance {
  const all = (described.attributes ?? []).map(({ name = '', value = '' }) => [name, value] as const);
  return {
    instanceId: described.ec2InstanceId ?? '',
    capacity: described.attributes?.find(({ name }) => name === ATTRIBUTES.capacity)?.value,
    attributes: Object.fromEntries(all.filter(([name]) => !BUILT_IN_ATTRIBUTE.test(name))),
    imageId: all.find(([name]) => name === 'ecs.ami-id')?.[1],
    ecsAgentVersion: described.versionInfo?.agentVersion,
    partitionAttribute: described.attributes?.find(({ name }) => name === PARTITION_ATTRIBUTE)?.value,
    ecs: {
      containerInstanceArn: described.containerInstanceArn ?? '',
      status: described.status ?? '',
      agentConnected: described.agentConnected ?? false,
      runningTasks: described.runningTasksCount ?? 0,
      pendingTasks: described.pendingTasksCount ?? 0,
      registered: figuresOf(described.registeredResources),
      remaining: figuresOf(described.remainingResources),
    },
  };
}

async function describe(account: Account, cluster: string, containerInstances: string[]): Promise<Instance[]> {
  const reply = await account.call('ecs:DescribeContainerInstances', () =>
    account.ecs.send(new DescribeContainerInstancesCommand({ cluster, containerInstances })),
  );
  // MISSING and INACTIVE ones left since the listing. Any other gap would silently narrow a change.
  const gap = reply.failures?.find(({ reason }) => reason !== 'MISSING' && reason !== 'INACTIVE');
  if (gap) throw new Failure('unexpected', `ECS could not describe ${gap.arn} (${gap.reason}); try again`);
  return (reply.containerInstances ?? []).filter(({ status }) => status !== 'INACTIVE').map(instanceOf);
}

async function describeAll(account: Account, cluster: string, arns: readonly string[]): Promise<Instance[]> {
  return (await Promise.all(chunks(arns, DESCRIBE_LIMIT).map((some) => describe(account, cluster, some)))).flat();
}

async function listArns(account: Account, cluster: string, filters: readonly string[]): Promise<string[]> {
  const listings = await Promise.all(
    filters.map((filter) =>
      // With no status given, the list has DRAINING instances too.
      account.pages('ecs:ListContainerInstances', (nextToken) =>
        account.ecs.send(new ListContainerInstancesCommand({ cluster, filter, nextToken })),
      ),
    ),
  );
  return listings.flat().flatMap((page) => page.containerInstanceArns ?? []);
}

export async function findInstances(account: Account, selection = account.selection): Promise<Instance[]> {
  const cluster = clusterOf(selection);
  return describeAll(account, cluster, await listArns(account, cluster, filtersFor(selection)));
}

export interface Turnover {
  readonly joined: readonly Instance[];
  /** Instance ids. */
  readonly left: ReadonlySet<string>;
}

/** How ECS's list of the selected instances differs now from `fleet`. */
export async function findTurnover(account: Account, { targets, strays }: Fleet): Promise<Turnover> {
  const { selection } = account;
  const cluster = clusterOf(selection);
  const before = [...targets, ...strays.map(({ instance }) => instance)];
  const knownArns = new Set(before.map(({ ecs }) => ecs?.containerInstanceArn));
  const knownIds = new Set(before.map(({ instanceId }) => instanceId));

  const listed = new Set(await listArns(account, cluster, filtersFor(selection)));
  const newArns = [...listed].filter((arn) => !knownArns.has(arn));
  const found = await describeAll(account, cluster, newArns);
  const gone = targets.filter(({ ecs }) => !listed.has(ecs.containerInstanceArn));
  return {
    joined: found.filter(({ instanceId }) => !knownIds.has(instanceId)),
    left: new Set(gone.map(({ instanceId }) => instanceId)),
  };
}

export async function findFleet(account: Account): Promise<Fleet> {
  // ECS is asked first, since only it can tell a wrong cluster from one with no capacities.
  const instances = await findInstances(account);
  return assembleFleet(account.selection, await readRecords(account), instances);
}

/** A change that would reach nothing is a failure, since live changes do not follow to later instances. */
export async function findFleetToChange(account: Account): Promise<Fleet> {
  const fleet = await findFleet(account);
  account.ledger.select(fleet.targets);
  if (fleet.targets.length + fleet.strays.length > 0) return fleet;
  throw new Failure(
    'no-instances',
    `capacity "${account.selection.capacity}" has no instances, so nothing was changed; a live change reaches ` +
      'running instances only, and what later ones should have belongs in the stack',
  );
}
