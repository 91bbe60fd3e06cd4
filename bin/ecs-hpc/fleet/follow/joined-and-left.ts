import type { Account } from '../../aws/account';
import { describeInstances, listInstanceArns } from '../../aws/container-instances';
import type { FailureCode } from '../../output/failure';
import { type InstanceResult, resultFor } from '../instance-result';
import type { Fleet, Instance } from '../select/targets';

const SILENT: readonly (FailureCode | undefined)[] = ['unknown-to-ssm', 'ssm-offline', 'no-answer'];

export interface JoinedAndLeft {
  readonly joined: readonly Instance[];
  /** Instance ids. */
  readonly left: ReadonlySet<string>;
}

/** How ECS's list of the selected instances differs now from `fleet`. */
export async function findJoinedAndLeft(account: Account, { targets, nonTargets }: Fleet): Promise<JoinedAndLeft> {
  const before = [...targets, ...nonTargets.map(({ instance }) => instance)];
  const knownArns = new Set(before.map(({ ecs }) => ecs?.containerInstanceArn));
  const knownIds = new Set(before.map(({ instanceId }) => instanceId));

  const listed = new Set(await listInstanceArns(account));
  const newArns = [...listed].filter((arn) => !knownArns.has(arn));
  const found = await describeInstances(account, newArns);
  const gone = targets.filter(({ ecs }) => !listed.has(ecs.containerInstanceArn));
  return {
    joined: found.filter(({ instanceId }) => !knownIds.has(instanceId)),
    left: new Set(gone.map(({ instanceId }) => instanceId)),
  };
}

/**
 * Adds the instances that joined too late for the change. One that left without answering is no failure,
 * if the change was a removal or others took it.
 */
export function withJoinedAndLeft(
  results: readonly InstanceResult[],
  { joined, left }: JoinedAndLeft,
  isRemoval = false,
): InstanceResult[] {
  const isExcused = isRemoval || results.some(({ outcome }) => outcome === 'done' || outcome === 'waiting');
  return [
    ...results.map((result): InstanceResult => {
      if (!left.has(result.instanceId) || !SILENT.includes(result.code)) return result;
      const outcome = isExcused ? 'skipped' : 'failed';
      return { ...result, outcome, code: 'left-cluster', message: 'left the cluster during the run' };
    }),
    ...joined.map(
      (instance): InstanceResult => ({
        ...resultFor(instance, 'skipped', 'not changed: it joined during the run; run the command again to include it'),
        code: 'joined-later',
      }),
    ),
  ];
}
