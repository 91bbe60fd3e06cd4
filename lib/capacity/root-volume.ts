import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { Size, Token } from 'aws-cdk-lib/core';
import { InputError } from '../model/quantities';
import type { Hardware } from '../node/instance-types';
import { readSize } from '../private/size';
import { checkWholeNumber, tokenNotAllowed } from '../private/validation';
import type { HpcCapacityProps } from './hpc-capacity-props';

/** From the size of the ECS-optimized images' snapshot to gp3's limit. */
const GIB = { min: 30, max: 65_536 };
/** gp3's limits. The least of each comes with the volume. */
const THROUGHPUT = { min: 125, max: 2000 };
const IOPS = { min: 3000, max: 80_000, perGiB: 500, perMiBps: 4 };

/** What a GPU type gets unasked: a minute of its time costs more than hours of this. */
export const GPU_VOLUME_SPEED = { throughput: 1000, iops: 1000 * IOPS.perMiBps };

export function rootVolumeOf(props: HpcCapacityProps, types: readonly Hardware[]): ec2.BlockDeviceVolume {
  const size = readSize('rootVolumeSize', props.rootVolumeSize ?? Size.gibibytes(100), {
    unit: 'GiB',
    allowToken: true,
  });
  const gib = checkWholeNumber('rootVolumeSize (in GiB)', size, GIB.min, GIB.max);
  const { throughput, iops } = speedOf(props, types, gib);
  return ec2.BlockDeviceVolume.ebs(gib, {
    volumeType: ec2.EbsDeviceVolumeType.GP3,
    encrypted: true,
    kmsKey: props.rootVolumeEncryptionKey,
    deleteOnTermination: true,
    // What comes with the volume is left unsaid, so that asking for it changes no launch template.
    throughput: throughput > THROUGHPUT.min ? throughput : undefined,
    iops: iops > IOPS.min ? iops : undefined,
  });
}

function speedOf({ rootVolumeThroughput, rootVolumeIops }: HpcCapacityProps, types: readonly Hardware[], gib: number) {
  const givenIops = readFigure('rootVolumeIops', rootVolumeIops, IOPS);
  const usual = types.some(({ gpus }) => gpus > 0) ? GPU_VOLUME_SPEED.throughput : THROUGHPUT.min;
  const throughput =
    readFigure('rootVolumeThroughput (in MiB/s)', rootVolumeThroughput, THROUGHPUT) ??
    Math.min(usual, Math.floor((givenIops ?? IOPS.max) / IOPS.perMiBps));
  const neededIops = Math.max(throughput * IOPS.perMiBps, IOPS.min);
  const iops = givenIops ?? neededIops;
  if (iops < neededIops) {
    throw new InputError(
      `rootVolumeIops is ${iops}, and gp3 needs ${neededIops} for a rootVolumeThroughput of ${throughput} MiB/s; raise it, or leave it out`,
    );
  }
  if (!Token.isUnresolved(gib) && iops > gib * IOPS.perGiB) {
    throw new InputError(
      `rootVolumeIops is ${iops}, and gp3 allows ${gib * IOPS.perGiB} on ${gib} GiB; lower it, or give a rootVolumeSize of ${Math.ceil(iops / IOPS.perGiB)} GiB or more`,
    );
  }
  return { throughput, iops };
}

function readFigure(prop: string, value: number | undefined, { min, max }: typeof THROUGHPUT): number | undefined {
  if (Token.isUnresolved(value)) throw tokenNotAllowed(prop);
  return value === undefined ? undefined : checkWholeNumber(prop, value, min, max);
}
