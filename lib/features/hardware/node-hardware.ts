import { Size } from 'aws-cdk-lib/core';
import type { Construct } from 'constructs';
import { type HardwareSpec, HUGE_PAGE_MIB, HUGE_PAGE_RESERVATIONS } from '../../model/features/hardware/spec';
import { InputError, MIN_MEMORY_MIB, sum } from '../../model/quantities';
import type { Hardware } from '../../node/instance-types';
import type { FeatureReservation } from '../../node/standing-reservations';
import { readSize } from '../../private/size';
import { warn } from '../../private/validation';
import { commonEfaLayout } from './efa-layout';
import type { HardwareOptions } from './hardware-options';

/** The 5,128 pages that AWS documents for EFA nodes. libfabric takes ordinary pages once they run out. */
const EFA_HUGE_PAGES = Size.mebibytes(5128 * HUGE_PAGE_MIB);

/** Nothing for instances that use none of it. */
export function readHardwareSpec(
  scope: Construct,
  options: HardwareOptions,
  types: readonly Hardware[],
): HardwareSpec | undefined {
  const pages = hugePagesOf(options);
  const volumeProp = propThatNeedsDisks(options);
  const spec: HardwareSpec = {
    ...(options.efa && { efaDevices: efaDeviceCount(types) }),
    ...(pages.length > 0 && { hugePagesMiB: sum(pages.map(({ mib }) => mib)) }),
    ...(volumeProp && { instanceStore: { minDisks: fewestDisks(scope, volumeProp, types) } }),
    ...(options.dockerOnInstanceStore && { dockerOnInstanceStore: true }),
    ...(options.hyperthreading === false && { hyperthreadsOff: true }),
  };
  return Object.keys(spec).length > 0 ? spec : undefined;
}

/** ECS registers all of `MemTotal`, huge pages included, though no task's ordinary memory can come from them. */
export function hugePageReservations(options: HardwareOptions): FeatureReservation[] {
  return hugePagesOf(options).map(({ prop, name, mib }) => ({ prop, name, memory: mib, cpu: 0 }));
}

function hugePagesOf({ efa, efaHugePages, hugePages }: HardwareOptions) {
  if (efaHugePages && !efa) throw new InputError('efaHugePages is set, but efa is not; set efa, or use hugePages');
  return [
    {
      prop: 'efaHugePages',
      name: HUGE_PAGE_RESERVATIONS.efa,
      size: efa ? (efaHugePages ?? EFA_HUGE_PAGES) : undefined,
    },
    { prop: 'hugePages', name: HUGE_PAGE_RESERVATIONS.other, size: hugePages },
  ].flatMap(({ prop, name, size }) => (size ? [{ prop, name, mib: wholePagesMiB(prop, size) }] : []));
}

function wholePagesMiB(prop: string, size: Size): number {
  const mib = readSize(prop, size);
  const nearest = Math.max(Math.ceil(mib / HUGE_PAGE_MIB) * HUGE_PAGE_MIB, MIN_MEMORY_MIB);
  if (mib === 0 || mib === nearest) return mib;
  throw new InputError(
    `${prop} is ${mib} MiB; give whole pages of ${HUGE_PAGE_MIB} MiB, ${MIN_MEMORY_MIB} MiB or more, such as Size.mebibytes(${nearest})`,
  );
}

function efaDeviceCount(types: readonly Hardware[]): number {
  return commonEfaLayout(types).filter(({ interfaceType }) => interfaceType !== 'interface').length;
}

function propThatNeedsDisks({ instanceStore, dockerOnInstanceStore }: HardwareOptions): string | undefined {
  if (dockerOnInstanceStore && instanceStore === false) {
    throw new InputError('dockerOnInstanceStore is true, but instanceStore is false; remove one of them');
  }
  if (instanceStore) return 'instanceStore';
  return dockerOnInstanceStore ? 'dockerOnInstanceStore' : undefined;
}

function fewestDisks(scope: Construct, prop: string, types: readonly Hardware[]): number {
  const without = types.filter(({ nvmeDisks }) => nvmeDisks === 0).map(({ name }) => name);
  const problem = `${prop} is true, but there are no local NVMe disks on ${without.join(', ')}`;
  if (without.length === types.length) throw new InputError(`${problem}; use a type that has some, such as r6id.large`);
  if (without.length > 0) {
    warn(scope, 'typesWithoutInstanceStore', `${problem}, so tasks that mount the volume fail to start there`);
  }
  // A type that was given by its figures has no count of disks, and is assumed to have one.
  return Math.min(...types.map(({ nvmeDisks = 1 }) => nvmeDisks));
}
