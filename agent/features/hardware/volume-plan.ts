/** Marks the array and the file system as ours. XFS allows 12 characters. */
export const LABEL = 'ecs-hpc';

/** What is on a block device. */
export interface Content {
  /** From blkid, such as `xfs`, `linux_raid_member` or `gpt`. */
  readonly signature?: string;
  readonly label?: string;
  /** Whether the blocks that were sampled are all unwritten. */
  readonly isBlank: boolean;
}

export interface Disk extends Content {
  /** Such as `nvme1n1`. The numbers can change with a reboot. */
  readonly name: string;
  readonly serial: string;
}

function isOurs({ signature, label }: Content, expected: string): boolean {
  // mdadm may put a host's name before the array's.
  return signature === expected && label?.split(':').at(-1) === LABEL;
}

export const isOurFileSystem = (content: Content) => isOurs(content, 'xfs');

/**
 * Whether to make a new volume on the instance-store disks, or to use the one that they hold. Otherwise it throws.
 *
 * @param unfinished the serial numbers of disks that an earlier run found blank, and began to format
 */
export function planVolume(disks: readonly Disk[], unfinished: readonly string[]): 'create' | 'keep' {
  const isPart = (disk: Disk) => isOurs(disk, disks.length === 1 ? 'xfs' : 'linux_raid_member');
  const isFree = (disk: Disk) =>
    unfinished.includes(disk.serial) ? isPart(disk) || !disk.signature : !disk.signature && disk.isBlank;
  if (disks.every(isFree)) return 'create';
  if (disks.every(isPart)) return 'keep';

  const foreign = disks.find((disk) => !isFree(disk) && !isPart(disk));
  const problem = foreign
    ? `/dev/${foreign.name} holds ${foreign.signature ?? 'data'} that is not this volume's`
    : `the volume has lost its part on /dev/${disks.find(isFree)?.name}`;
  throw new Error(
    `${problem}, so no disk was formatted; leave the instance store's disks to instanceStore, or replace the instance`,
  );
}
