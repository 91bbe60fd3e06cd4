import { type AutoScalingGroup, DescribeAutoScalingGroupsCommand } from '@aws-sdk/client-auto-scaling';
import type { CapacityRecord } from '../../../lib/model/capacity-record';
import type { Account } from './account';
import { chunks } from './rate-limits';

const NAMES_PER_DESCRIBE = 50;

/** The Auto Scaling groups of the targets' capacities. */
export async function describeGroups(
  account: Account,
  targets: readonly { readonly record: CapacityRecord }[],
): Promise<AutoScalingGroup[]> {
  const names = [...new Set(targets.map(({ record }) => record.autoScalingGroup))];
  const describe = (AutoScalingGroupNames: string[]) =>
    account.pages('autoscaling:DescribeAutoScalingGroups', (NextToken) =>
      account.autoScaling.send(new DescribeAutoScalingGroupsCommand({ AutoScalingGroupNames, NextToken })),
    );
  const pages = (await Promise.all(chunks(names, NAMES_PER_DESCRIBE).map(describe))).flat();
  return pages.flatMap((page) => page.AutoScalingGroups ?? []);
}
