import type { NodeStatus } from '../../../../lib/model/features';
import type { ReservationStatus } from '../../../../lib/model/protocol';
import type { Cell, Style } from '../../output/style';
import type { InstanceStatus } from './instance-status';

/** What a feature adds to the text of `status`. */
export interface StatusDisplay {
  /** In the table of instances. It is shown only where some node has a cell for it. */
  readonly column?: { readonly head: string; cell(node: NodeStatus): Cell | undefined };
  /** After the table of reservations. */
  readonly table?: { readonly head: readonly string[]; rows(instanceId: string, node: NodeStatus): Cell[][] };
  /** Notes on the node's health, which follow its problems. */
  warnings?(node: NodeStatus): readonly string[];
  /** Notes on what the node holds, which follow those on its reservations. */
  notes?(node: NodeStatus): readonly string[];
  /** When a reservation of the feature's own ends, such as `with the pool`. */
  leaseOf?(reservation: ReservationStatus): string | undefined;
  /** Where the nodes were not asked: whether the feature's attribute is to be shown in red. */
  showsFailure?(attributes: Readonly<Record<string, string>>): boolean;
  readonly section?: StatusSection;
}

/** Text at the end, on request. Asking for it asks the nodes. */
export interface StatusSection {
  /** In camel case, without dashes. */
  readonly flag: string;
  readonly help: string;
  /** Completes "only the nodes know". */
  readonly subject: string;
  draw(instances: readonly InstanceStatus[], style: Style): string[];
}
