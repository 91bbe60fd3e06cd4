import * as ec2 from 'aws-cdk-lib/aws-ec2';
import type { Construct } from 'constructs';
import type { HpcCapacityProps } from '../../capacity/hpc-capacity-props';
import { InputError } from '../../model/quantities';
import type { Hardware } from '../../node/instance-types';

export function placementGroupFor(
  scope: Construct,
  { efa, placementGroup, purchaseOption }: HpcCapacityProps,
  types: readonly Hardware[],
): ec2.IPlacementGroupRef | undefined {
  const isBlock = purchaseOption?._purchase.blockId !== undefined;
  if (placementGroup && isBlock) {
    throw new InputError('placementGroup cannot be combined with a Capacity Block, which EC2 places itself; remove it');
  }
  if (placementGroup) return placementGroup;
  // A reservation that was made outside a placement group may have no room inside one, and is billed all the same.
  const isReserved = isBlock || purchaseOption?._purchase.reserved !== undefined;
  if (!efa || isReserved || types.some(({ lacks }) => lacks.includes('cluster-placement'))) return undefined;
  return new ec2.PlacementGroup(scope, 'PlacementGroup', { strategy: ec2.PlacementGroupStrategy.CLUSTER });
}

/** EFA, a cluster placement group and a reservation each keep to one Availability Zone. */
export function subnetsFor(props: HpcCapacityProps, vpc: ec2.IVpc): ec2.SubnetSelection | undefined {
  const { efa, vpcSubnets, purchaseOption, placementGroup } = props;
  const isReserved = purchaseOption?._purchase.isOneReservation;
  const isClustered = (placementGroup as ec2.IPlacementGroup | undefined)?.strategy === 'cluster';
  if (!efa && !isReserved && !isClustered) return vpcSubnets;

  const { subnets, isPendingLookup } = vpc.selectSubnets(vpcSubnets);
  const zones = [...new Set(subnets.map(zoneOf))];
  if (zones.length < 2 || isPendingLookup) return vpcSubnets;
  if (isReserved || purchaseOption?._purchase.reserved) {
    throw new InputError(
      `vpcSubnets spans ${zones.length} Availability Zones, but the reserved instances must be in one; name it, as in vpcSubnets: { availabilityZones: ['us-east-1a'] }`,
    );
  }
  return { subnets: subnets.filter((subnet) => zoneOf(subnet) === zones[0]) };
}

/** A subnet that was imported by its id alone throws when asked, and counts as a zone of its own. */
function zoneOf(subnet: ec2.ISubnet): string {
  try {
    return subnet.availabilityZone;
  } catch {
    return subnet.subnetId;
  }
}
