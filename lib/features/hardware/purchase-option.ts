import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import { Token } from 'aws-cdk-lib/core';
import { InputError, quote } from '../../model/quantities';
import { checkWholeNumber } from '../../private/validation';
import type { Purchase } from './purchase';

/** How a capacity uses Spot Instances. */
export interface SpotOptions {
  /**
   * How Auto Scaling chooses between the instance types and Availability Zones.
   *
   * @default autoscaling.SpotAllocationStrategy.PRICE_CAPACITY_OPTIMIZED
   */
  readonly allocationStrategy?: autoscaling.SpotAllocationStrategy;

  /**
   * How many of the first instances are On-Demand.
   *
   * @default 0
   */
  readonly onDemandBaseCapacity?: number;

  /**
   * The share of the further instances that are On-Demand, from 0 to 100.
   *
   * @default 0
   */
  readonly onDemandPercentageAboveBaseCapacity?: number;

  /**
   * Whether to replace instances that are likely to be interrupted. That drains some whose jobs would have finished.
   *
   * @default false
   */
  readonly capacityRebalance?: boolean;
}

/** How a capacity uses On-Demand Capacity Reservations. */
export interface CapacityReservationOptions {
  /**
   * Whether to launch ordinary On-Demand Instances once the reserved ones are all in use.
   *
   * @default false
   */
  readonly fallBackToOnDemand?: boolean;
}

/** How a capacity's instances are paid for. */
export class PurchaseOption {
  /** On-Demand Instances. They use any open Capacity Reservation that matches. */
  public static onDemand(): PurchaseOption {
    return new PurchaseOption({});
  }

  /** Spot Instances of all of the capacity's types. An instance drains when it is given notice. */
  public static spot(options: SpotOptions = {}): PurchaseOption {
    const { onDemandBaseCapacity: base = 0, onDemandPercentageAboveBaseCapacity: share = 0 } = options;
    return new PurchaseOption({
      spot: {
        spotAllocationStrategy:
          options.allocationStrategy ?? autoscaling.SpotAllocationStrategy.PRICE_CAPACITY_OPTIMIZED,
        onDemandBaseCapacity: checkWholeNumber('onDemandBaseCapacity', base, 0),
        onDemandPercentageAboveBaseCapacity: checkWholeNumber('onDemandPercentageAboveBaseCapacity', share, 0, 100),
      },
      capacityRebalance: options.capacityRebalance,
    });
  }

  /**
   * The instances of one On-Demand Capacity Reservation. The capacity must have its type and its Availability Zone.
   *
   * @param capacityReservationId such as `cr-0123456789abcdef0`
   */
  public static capacityReservation(
    capacityReservationId: string,
    options: CapacityReservationOptions = {},
  ): PurchaseOption {
    return new PurchaseOption({
      reserved: preferring({ capacityReservationIds: [checkId(capacityReservationId)] }, options),
      isOneReservation: true,
    });
  }

  /**
   * The instances of a resource group of On-Demand Capacity Reservations, which may differ in type and zone.
   *
   * @param resourceGroupArn such as `arn:aws:resource-groups:eu-west-1:111122223333:group/training`
   */
  public static capacityReservationGroup(
    resourceGroupArn: string,
    options: CapacityReservationOptions = {},
  ): PurchaseOption {
    if (!Token.isUnresolved(resourceGroupArn) && !/^arn:[^:]+:resource-groups:.+:group\/./.test(resourceGroupArn)) {
      throw new InputError(
        `resourceGroupArn is ${quote(resourceGroupArn)}; write it like arn:aws:resource-groups:REGION:ACCOUNT:group/NAME`,
      );
    }
    return new PurchaseOption({
      reserved: preferring({ capacityReservationResourceGroupArns: [resourceGroupArn] }, options),
    });
  }

  /**
   * The instances of a Capacity Block. The capacity must have its type and its Availability Zone.
   *
   * @param capacityReservationId such as `cr-0123456789abcdef0`
   */
  public static capacityBlock(capacityReservationId: string): PurchaseOption {
    return new PurchaseOption({ blockId: checkId(capacityReservationId), isOneReservation: true });
  }

  /** @internal */
  public readonly _purchase: Purchase;

  private constructor(purchase: Purchase) {
    this._purchase = purchase;
  }
}

function checkId(id: string): string {
  if (Token.isUnresolved(id) || /^cr-[0-9a-f]+$/.test(id)) return id;
  throw new InputError(`capacityReservationId is ${quote(id)}; write it like cr-0123456789abcdef0`);
}

function preferring(
  capacityReservationTarget: autoscaling.CfnAutoScalingGroup.CapacityReservationTargetProperty,
  { fallBackToOnDemand }: CapacityReservationOptions,
): Purchase['reserved'] {
  const capacityReservationPreference = `capacity-reservations-${fallBackToOnDemand ? 'first' : 'only'}`;
  return { capacityReservationPreference, capacityReservationTarget };
}
