import type { HardwareSpecPart } from '../../model/features/hardware';
import type { FeatureContext, NodeFeature } from '../../node/feature';
import { hugePageReservations, readHardwareSpec } from './node-hardware';
import { overcommitCommands } from './overcommit';

/** What an instance sets up at boot: EFA, huge pages, the instance store and hyperthreading. */
export function hardwareFeature({ scope, props, types }: FeatureContext): NodeFeature<HardwareSpecPart> {
  const hardware = readHardwareSpec(scope, props, types);
  const reservations = hugePageReservations(props);
  return { spec: () => ({ hardware }), reservations: () => reservations, bootCommands: overcommitCommands(props) };
}
