import {
  PARTITION_ATTRIBUTE,
  type PartitionSpec,
  partitionAttributes,
} from '../../../lib/model/features/partitions/spec';
import type { PartitionStatus } from '../../../lib/model/features/partitions/status';
import type { Feature } from '../../core/node/feature';
import type { NodeReconciler } from '../../core/node/reconciler';
import { foreignTo, loanOf } from './plan';

/** Tells ECS and operators which partition the node is in. The reservations' reconciler does the holding. */
export class Partition implements Feature {
  readonly problems = [];

  constructor(
    private readonly node: NodeReconciler,
    private readonly spec: PartitionSpec,
  ) {}

  get attributes(): Record<string, string> {
    const loan = loanOf(this.node.context.store.state);
    return loan ? { [PARTITION_ATTRIBUTE]: loan.partition } : partitionAttributes(this.spec);
  }

  get status(): { partition?: PartitionStatus } {
    return { partition: partitionStatus(this.node) };
  }

  async reconcile(): Promise<boolean> {
    return false;
  }
}

/** Nothing while the node is shared. */
export function partitionStatus(node: NodeReconciler): PartitionStatus | undefined {
  const { spec, store } = node.context;
  if (spec.partition?.kind === 'dedicated') {
    const { name } = spec.partition;
    return { name, kind: 'dedicated', state: 'active', ...foreignTo(name, node.tasks) };
  }
  const loan = loanOf(store.state);
  if (!loan) return undefined;
  const reservation = node.live.statuses().find(({ name }) => name === loan.intent.name);
  const isActive = reservation?.state === 'held' && node.attributes.published(PARTITION_ATTRIBUTE) === loan.partition;
  return {
    name: loan.partition,
    kind: 'lent',
    state: isActive ? 'active' : 'assigning',
    issuedAt: reservation?.issuedAt,
    expiresAt: reservation?.expiresAt,
    ...foreignTo(loan.partition, node.tasks),
  };
}
