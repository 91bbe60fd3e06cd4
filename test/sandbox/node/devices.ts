import type { CpuOptions } from '../services/auto-scaling';
import { devicesOf } from './ec2-devices';
import { hardwareOf } from './hardware';

export const ONLINE_CPUS = '/sys/devices/system/cpu/online';
export const SMT_CONTROL = '/sys/devices/system/cpu/smt/control';
const SMT_ACTIVE = '/sys/devices/system/cpu/smt/active';

const firstCpus = (count: number) => (count > 1 ? `0-${count - 1}\n` : '0\n');

/** Of all mounts, only binds from the instance store have an effect: its own show in the table, and a pool's is a link. */
const BIND_FROM_DISKS = `[ "$1" = --bind ] || exit 0
shift $(($# - 2))
case $1 in
  "$ECS_HPC_ROOT/mnt/"*)
    mkdir -p "$ECS_HPC_ROOT/proc/self"
    echo "90 80 9:127 / $2 rw - xfs /dev/md127 rw" >>"$ECS_HPC_ROOT/proc/self/mountinfo" ;;
  "$ECS_HPC_ROOT/var/lib/ecs-hpc/pools/"*) rmdir "$2" && ln -s "$1" "$2" ;;
esac`;

/** The files and commands that stand for an instance's CPUs, EFA devices and disks. The disks are always blank. */
export function standInHardware(instanceType: string, cpuOptions: CpuOptions = {}) {
  const { threadsPerCore, efaDevices, nvmeDisks } = devicesOf(instanceType);
  const { cpus } = hardwareOf(instanceType);
  const threads = Number(cpuOptions.ThreadsPerCore ?? Math.min(threadsPerCore, cpus));
  const cores = Number(cpuOptions.CoreCount ?? Math.ceil(cpus / threadsPerCore));

  const files: Record<string, string> = {
    [ONLINE_CPUS]: firstCpus(cores * threads),
    [SMT_ACTIVE]: threads > 1 ? '1\n' : '0\n',
    [SMT_CONTROL]: threads > 1 ? 'on\n' : 'notsupported\n',
    '/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages': '0\n',
  };
  for (let number = 0; number < efaDevices; number++) {
    files[`/sys/class/infiniband_verbs/uverbs${number}/device/vendor`] = '0x1d0f\n';
    files[`/sys/class/infiniband_verbs/uverbs${number}/ibdev`] = `efa_${number}\n`;
    files[`/sys/class/infiniband/efa_${number}/ports/1/state`] = '4: ACTIVE\n';
    files[`/dev/infiniband/uverbs${number}`] = '';
  }
  for (let number = 1; number <= nvmeDisks; number++) {
    files[`/sys/block/nvme${number}n1/device/model`] = 'Amazon EC2 NVMe Instance Storage\n';
    files[`/dev/nvme${number}n1`] = '';
  }
  return {
    files,
    /** What the kernel changes once `off` is written to `SMT_CONTROL`. */
    filesWithSmtOff: { [ONLINE_CPUS]: firstCpus(cores), [SMT_ACTIVE]: '0\n' },
    commands: {
      modprobe: '',
      blkid: 'exit 2',
      'mkfs.xfs': '',
      ...(nvmeDisks > 0 && { mount: BIND_FROM_DISKS }),
      mdadm: '[ "$1" != --create ] || mkdir -p "$ECS_HPC_ROOT/sys/block/nvme1n1/holders/md127"',
    },
  };
}
