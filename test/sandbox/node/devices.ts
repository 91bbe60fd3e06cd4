import type { HardwareSpec } from '../../../lib/model/features/hardware/spec';
import { lookUpInstanceType } from '../../../lib/node/instance-types';
import { INSTANCE_STORE } from '../../unit/agent/features/hardware/rig';

/** The files and commands that let a sandbox node boot with the hardware in its spec. Its disks are always blank. */
export function standInHardware(instanceType: string, spec: HardwareSpec = {}) {
  const { vCpus, threadsPerCore, nvmeDisks } = lookUpInstanceType(instanceType);
  const files: Record<string, string> = {};
  if (spec.hyperthreadsOff) files['/sys/devices/system/cpu/online'] = `0-${Math.ceil(vCpus / threadsPerCore) - 1}\n`;
  if (spec.hugePagesMiB !== undefined) files['/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages'] = '0\n';
  for (let number = 0; number < (spec.efaDevices ?? 0); number++) {
    files[`/sys/class/infiniband_verbs/uverbs${number}/device/vendor`] = '0x1d0f\n';
    files[`/sys/class/infiniband_verbs/uverbs${number}/ibdev`] = `efa_${number}\n`;
    files[`/sys/class/infiniband/efa_${number}/ports/1/state`] = '4: ACTIVE\n';
    files[`/dev/infiniband/uverbs${number}`] = '';
  }
  for (let number = 1; spec.instanceStore && number <= nvmeDisks; number++) {
    files[`/sys/block/nvme${number}n1/device/model`] = `${INSTANCE_STORE}\n`;
    files[`/dev/nvme${number}n1`] = '';
  }
  const commands = {
    ...(spec.efaDevices && { modprobe: '' }),
    ...(spec.instanceStore && {
      blkid: 'exit 2',
      'mkfs.xfs': '',
      mdadm: '[ "$1" != --create ] || mkdir -p "$ECS_HPC_ROOT/sys/block/nvme1n1/holders/md127"',
    }),
  };
  return { files, commands };
}
