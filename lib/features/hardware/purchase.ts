import type * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import { InputError } from '../../model/quantities';
import type { Hardware } from '../../node/instance-types';

/** What a `PurchaseOption` asks of the group and its launch template. Empty for On-Demand. */
export interface Purchase {
  readonly spot?: autoscaling.InstancesDistribution;
  readonly capacityRebalance?: boolean;
  readonly reserved?: autoscaling.CfnAutoScalingGroup.CapacityReservationSpecificationProperty;
  readonly blockId?: string;
  /** A reservation, or a block, is of one type in one Availability Zone. */
  readonly isOneReservation?: boolean;
}

export function checkPurchase(purchase: Purchase, types: readonly Hardware[]): void {
  const namesOf = (some: readonly Hardware[]) => some.map(({ name }) => name).join(', ');
  if (purchase.isOneReservation && types.length > 1) {
    const alternative = purchase.blockId ? '' : ', or use PurchaseOption.capacityReservationGroup';
    throw new InputError(
      `purchaseOption names a reservation, which is of one type, but instanceTypes has ${namesOf(types)}; keep the reserved type${alternative}`,
    );
  }
  const unsold = types.filter(({ lacks }) => lacks.includes('spot'));
  if (purchase.spot && unsold.length > 0) {
    throw new InputError(`purchaseOption is Spot, but EC2 does not sell ${namesOf(unsold)} as Spot; use other types`);
  }
}
