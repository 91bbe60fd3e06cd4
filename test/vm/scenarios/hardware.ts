import * as assert from 'node:assert/strict';
import { checkVolumeLifetime, Rig } from '../../unit/agent/features/hardware/rig';
import type { VmNode } from '../scenario';

/** What needs a kernel of its own: RAID 0, huge pages, and taking threads offline. */
export default async function (bed: VmNode) {
  const { guest } = bed;
  const rig = await Rig.create((script) => guest.sh(script), 'ecs-hpc-agent');
  await checkVolumeLifetime(rig, 4);
  bed.note('four disks made one volume, kept it over a second run and a shutdown, and made it again once blank');

  const disks = rig.disks.slice(1);
  await rig.sh(`echo x >${rig.scratch}/result`);
  await rig.shutDown();
  // As udev does when the disks appear.
  await rig.sh(`for disk in ${disks.join(' ')}; do mdadm --incremental $disk; done`);
  await rig.boot({ instanceStore: { minDisks: 4 } });
  assert.equal(await rig.sh(`ls ${rig.scratch}/`), 'result');
  bed.note('an array that was already assembled was used as it was');
  await rig.shutDown();

  await rig.sh('rm -r sys/devices; ln -s /sys/devices /sys/kernel sys');
  const state = () => guest.sh('echo $(cat /proc/sys/vm/nr_hugepages /sys/devices/system/cpu/online)');
  await rig.boot({ hugePagesMiB: 64, hyperthreadsOff: true });
  assert.equal(await state(), '32 0,2');
  await rig.boot({ hugePagesMiB: 0, hyperthreadsOff: true });
  assert.equal(await state(), '0 0,2');
  bed.note('64 MiB became 32 huge pages and were given back, and one thread of each core stayed online');

  await guest.sh('echo on >/sys/devices/system/cpu/smt/control');
  await rig.close();
}
