import type { PartitionsSpecPart, PartitionsStatusPart } from '../../../lib/model/features/partitions';
import { PARTITION_ATTRIBUTE, partitionAttributes } from '../../../lib/model/features/partitions/spec';
import type { PartitionStatus } from '../../../lib/model/features/partitions/status';
import type { ModulePorts } from '../../core/modules/ports';
import type { NodePart } from '../../core/node/part';
import { foreignTo, loanOf } from './plan';

export type PartitionPorts = Pick<
  ModulePorts<PartitionsSpecPart>,
  'spec' | 'state' | 'claims' | 'attributes' | 'tasks' | 'now' | 'wallClock'
>;

/** Tells ECS and operators which partition the node is in. The core holds the loan's claim. */
export class Partition implements NodePart<PartitionsStatusPart> {
  constructor(private readonly node: PartitionPorts) {}

  /** A dedicated node must not report the tasks of DAEMON services as foreign. */
  get needsTasksClassified(): boolean {
    return this.node.spec.partition?.kind === 'dedicated';
  }

  get attributes(): Record<string, string> {
    const loan = loanOf(this.node.state.read());
    return loan ? { [PARTITION_ATTRIBUTE]: loan.partition } : partitionAttributes(this.node.spec.partition);
  }

  get status(): PartitionsStatusPart {
    return { partition: partitionStatus(this.node) };
  }
}

/** Nothing while the node is shared. */
export function partitionStatus(node: PartitionPorts): PartitionStatus | undefined {
  const { spec, state } = node;
  if (spec.partition?.kind === 'dedicated') {
    const { name } = spec.partition;
    return { name, kind: 'dedicated', state: 'active', ...foreignTo(name, node.tasks()) };
  }
  const loan = loanOf(state.read());
  if (!loan) return undefined;
  const reservation = node.claims.statuses().get(loan.partition);
  const isActive = reservation?.state === 'held' && node.attributes.published(PARTITION_ATTRIBUTE) === loan.partition;
  return {
    name: loan.partition,
    kind: 'lent',
    state: isActive ? 'active' : 'assigning',
    issuedAt: reservation?.issuedAt,
    expiresAt: reservation?.expiresAt,
    ...foreignTo(loan.partition, node.tasks()),
  };
}
