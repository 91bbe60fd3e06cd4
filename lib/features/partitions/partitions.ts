import { Tags, Token } from 'aws-cdk-lib/core';
import type { Construct } from 'constructs';
import type { HpcCapacityProps } from '../../capacity/hpc-capacity-props';
import { checkPartitionName, PARTITION_TAG, type PartitionSpec } from '../../model/features/partitions/spec';
import { InputError } from '../../model/quantities';
import type { NodeAgentOptions } from '../../node/node-agent-options';
import { tokenNotAllowed } from '../../private/validation';

export function readPartitionName(name: string | undefined): string | undefined {
  if (Token.isUnresolved(name)) throw tokenNotAllowed('partition');
  return name === undefined ? undefined : checkPartitionName(name);
}

/** Nothing for a capacity that has no part in partitions. */
export function readPartitionSpec(
  options: Pick<NodeAgentOptions, 'partition' | 'lendToPartitions'>,
): PartitionSpec | undefined {
  const name = readPartitionName(options.partition);
  if (name === undefined) return options.lendToPartitions ? { kind: 'lendable' } : undefined;
  if (!options.lendToPartitions) return { kind: 'dedicated', name };
  throw new InputError(
    `lendToPartitions cannot be combined with partition, which gives every instance to "${name}"; remove one of them`,
  );
}

/** Tags a dedicated capacity for cost reports, and refuses the props that would keep it from scaling to zero. */
export function dedicate(capacity: Construct, props: HpcCapacityProps): void {
  const { partition, minCapacity = 0, targetCapacityPercent = 100 } = props;
  if (partition === undefined) return;
  const obstacle =
    (!Token.isUnresolved(minCapacity) && minCapacity > 0 && `minCapacity is ${minCapacity}`) ||
    (!Token.isUnresolved(targetCapacityPercent) &&
      targetCapacityPercent < 100 &&
      `targetCapacityPercent is ${targetCapacityPercent}`);
  if (obstacle) {
    throw new InputError(
      `${obstacle}, which keeps idle instances, but the capacity of partition "${partition}" goes back to zero; leave it out, or lend instances with lendToPartitions`,
    );
  }
  Tags.of(capacity).add(PARTITION_TAG, partition);
}
