import { PARTITION_ATTRIBUTE } from '../../../../lib/model/features/partitions/spec';
import { type Answer, type InstanceResult, resultOf } from '../../fleet/instance-result';
import type { Target } from '../../fleet/select/targets';
import { Failure, NOTHING_SENT } from '../../output/failure';
import { count } from '../../output/words';

/** Which instances could be lent, by their nodes' own account: ECS's copy of the attribute can be minutes old. */
export interface Choice {
  /** In the order to ask them: the partition's members from the busiest down, then free instances from the emptiest up. */
  readonly queue: readonly Target[];
  /** Those that the partition has now. */
  readonly members: readonly Target[];
  /** Why each of the others is not in the queue. */
  readonly passedOver: readonly { readonly instanceId: string; readonly why: string }[];
}

function whyNot(partition: string, { instance, reply, failure }: Answer): string | undefined {
  const status = reply?.status;
  if (!status) return failure?.message ?? reply?.message;
  if (status.partition && (status.partition.name !== partition || status.partition.kind !== 'lent')) {
    return `${status.partition.kind} to "${status.partition.name}"`;
  }
  if (status.state !== 'ready' && status.state !== 'degraded') return status.state;
  return instance.ecs.status === 'ACTIVE' ? undefined : instance.ecs.status;
}

function byEmptiness(a: Answer, b: Answer): number {
  const keys = ({ instance: { ecs }, reply }: Answer) => [
    reply?.status?.tasks ?? 0,
    1 - ecs.remaining.memoryMiB / ecs.registered.memoryMiB,
    1 - ecs.remaining.cpuUnits / ecs.registered.cpuUnits,
  ];
  const [first, second] = [keys(a), keys(b)];
  return first.map((key, index) => key - (second[index] ?? 0)).find(Boolean) ?? 0;
}

export function chooseInstances(partition: string, statuses: readonly Answer[]): Choice {
  const isMember = ({ reply }: Answer) => reply?.status?.partition?.name === partition;
  const usable = statuses.filter((answer) => !whyNot(partition, answer)).sort(byEmptiness);
  const members = usable.filter(isMember).reverse();
  return {
    queue: [...members, ...usable.filter((answer) => !isMember(answer))].map(({ instance }) => instance),
    members: members.map(({ instance }) => instance),
    passedOver: statuses.flatMap((answer) => {
      const why = whyNot(partition, answer);
      return why ? [{ instanceId: answer.instance.instanceId, why }] : [];
    }),
  };
}

/** Instances that ECS shows in the partition, and that gave no status. With them it may have more than was asked. */
export function silentMembers(partition: string, statuses: readonly Answer[]): InstanceResult[] {
  return statuses.flatMap((answer) => {
    const { instance, commandId } = answer;
    if (answer.reply?.status || instance.attributes?.[PARTITION_ATTRIBUTE] !== partition) return [];
    const why = answer.failure ?? new Failure('no-status', answer.reply.message);
    const message = `ECS shows it in partition "${partition}", but it could not be asked and was not counted: ${why.message}`;
    return [resultOf({ instance, commandId, failure: new Failure(why.code, message) })];
  });
}

const NAMED_INSTANCES = 5;

export function tooFew(partition: string, wanted: number, { queue, passedOver }: Choice): Failure {
  const reasons = passedOver.slice(0, NAMED_INSTANCES).map(({ instanceId, why }) => `${instanceId}: ${why}`);
  if (passedOver.length > reasons.length) reasons.push(`and ${passedOver.length - reasons.length} more`);
  return new Failure(
    'too-few-instances',
    `partition "${partition}" is to have ${count(wanted, 'instance')}, and ${queue.length} can be lent` +
      `${reasons.length > 0 ? ` (${reasons.join('; ')})` : ''}, so nothing was changed; only running instances ` +
      'are lent, so ask for fewer, or raise the minCapacity',
  );
}

/** Whether an assignment may have taken the instance. If it surely did not, another is tried in its place. */
export function mayHaveTaken(partition: string, { reply, failure }: Answer): boolean {
  if (failure) return !NOTHING_SENT.includes(failure.code);
  // A newer assignment of the same partition got there first.
  return reply.outcome !== 'refused' || reply.partition?.name === partition;
}

/** @param isMadeUp whether other instances took the place of all that were not taken */
export function assignmentResult(partition: string, answer: Answer, isMadeUp: boolean): InstanceResult {
  const result = resultOf(answer);
  return isMadeUp && !mayHaveTaken(partition, answer) ? { ...result, outcome: 'skipped', code: undefined } : result;
}
