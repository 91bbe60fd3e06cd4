import type { AutoScalingGroup } from '@aws-sdk/client-auto-scaling';
import { type CapacityProvider, DescribeCapacityProvidersCommand } from '@aws-sdk/client-ecs';
import type { AssociationDescription } from '@aws-sdk/client-ssm';
import type { CapacityRecord } from '../../../../lib/model/capacity-record';
import type { NodeStatus } from '../../../../lib/model/features';
import { ATTRIBUTES } from '../../../../lib/model/names';
import { MIN_MEMORY_MIB } from '../../../../lib/model/quantities';
import { RESERVE } from '../../../../lib/model/verbs/core';
import type { Account } from '../../aws/account';
import { readAssociation } from '../../aws/associations';
import { describeGroups } from '../../aws/auto-scaling-groups';
import { getParameter } from '../../aws/parameter-store';
import { chunks } from '../../aws/rate-limits';
import { reportInAttributes } from '../../fleet/convergence/verdict';
import type { Answer } from '../../fleet/instance-result';
import type { NonTarget, Target } from '../../fleet/select/targets';
import { findUnreachable, INSTANCES_PER_CALL } from '../../fleet/send/reachability';
import { askStatus, runDocument } from '../../fleet/send/run-document';
import type { Session } from '../../fleet/session';
import { asFailure, Failure } from '../../output/failure';

const IMAGE_PARAMETERS = '/aws/service/ecs/optimized-ami/amazon-linux-2023';
const IMAGE_VARIANTS = ['', 'arm64/', 'gpu/', 'neuron/'];
export const DOCTORS_RESERVATION = 'ecs-hpc-doctor';

/** What does not depend on the capacity. A failure stands for what could not be read. */
export interface AccountFacts {
  readonly providers: readonly CapacityProvider[] | Failure;
  /** The ids of the current ECS-optimized images. */
  readonly currentImages: readonly string[] | Failure;
}

/** All that the read-only checks judge one capacity by. */
export interface Examination extends AccountFacts {
  readonly record: CapacityRecord;
  readonly targets: readonly Target[];
  /** Whether `targets` is the whole capacity. */
  readonly isWhole: boolean;
  readonly group: AutoScalingGroup | undefined | Failure;
  /** Absent where the record names none, or it is gone. */
  readonly association?: AssociationDescription | Failure;
  readonly unreachable: readonly NonTarget[] | Failure;
  /** From as many of the nodes as one command reaches. */
  readonly statuses: readonly Answer[];
  /** A dry run of `reserve` on one node. */
  readonly rehearsal?: Answer;
}

export function nodesIn({ statuses }: Examination): (Target & { readonly node: NodeStatus })[] {
  return statuses.flatMap(({ instance, reply }) => (reply?.status ? [{ ...instance, node: reply.status }] : []));
}

/** No grant gives these rights, so the usual advice on a denial would mislead. */
const lacking = (right: string) => (error: unknown) => {
  const failure = asFailure(error);
  return failure.code === 'access-denied' ? new Failure(failure.code, `your role also needs ${right}`) : failure;
};

async function readCurrentImages(account: Account): Promise<string[]> {
  const parameters = await Promise.all(
    IMAGE_VARIANTS.map((variant) => getParameter(account, `${IMAGE_PARAMETERS}/${variant}recommended/image_id`)),
  );
  // Not every Region has every variant.
  return parameters.flatMap((parameter) => parameter?.Value ?? []);
}

async function readProviders(account: Account): Promise<CapacityProvider[]> {
  const pages = await account.pages('ecs:DescribeCapacityProviders', (nextToken) =>
    account.ecs.send(new DescribeCapacityProvidersCommand({ nextToken })),
  );
  return pages.flatMap((page) => page.capacityProviders ?? []);
}

export async function readAccountFacts(account: Account): Promise<AccountFacts> {
  const [providers, currentImages] = await Promise.all([
    readProviders(account).catch(lacking('ecs:DescribeCapacityProviders')),
    readCurrentImages(account).catch(lacking(`ssm:GetParameter on ${IMAGE_PARAMETERS}/*`)),
  ]);
  return { providers, currentImages };
}

/** Changes nothing. */
export async function examine(
  session: Session,
  record: CapacityRecord,
  targets: readonly Target[],
): Promise<Omit<Examination, keyof AccountFacts>> {
  const { account } = session;
  const [group, association, unreachable] = await Promise.all([
    describeGroups(account, [{ record }]).then(([found]) => found, asFailure),
    readAssociation(account, record).catch(asFailure),
    Promise.all(chunks(targets, INSTANCES_PER_CALL).map((some) => findUnreachable(account, some))).then(
      (nonTargets) => nonTargets.flat(),
      asFailure,
    ),
  ]);
  const absent = new Set(unreachable instanceof Failure ? targets : unreachable.map(({ instance }) => instance));
  const statuses = await askStatus(session, sampleOf(targets.filter((it) => !absent.has(it))));

  const willing = statuses.find(({ reply }) => reply?.status && !reply.status.retirement);
  const [rehearsal] = await runDocument(session, willing ? [willing.instance] : [], {
    verb: RESERVE,
    request: { verb: 'reserve', name: DOCTORS_RESERVATION, memory: MIN_MEMORY_MIB, cpu: 0, dryRun: true },
  });
  const isWhole = !account.selection.instanceIds;
  return { record, targets, isWhole, group, association, unreachable, statuses, rehearsal };
}

/** Nodes that say something is wrong come first, and then the emptiest, among which a probe finds its node. */
function sampleOf(targets: readonly Target[]): Target[] {
  const isUnhealthy = (target: Target) =>
    target.attributes?.[ATTRIBUTES.state] !== 'ready' || Boolean(reportInAttributes(target).convergence?.lacks.length);
  const byTasks = targets.toSorted((a, b) => a.ecs.runningTasks - b.ecs.runningTasks);
  const unhealthy = byTasks.filter(isUnhealthy).slice(0, INSTANCES_PER_CALL / 2);
  return [...new Set([...unhealthy, ...byTasks])].slice(0, INSTANCES_PER_CALL);
}
