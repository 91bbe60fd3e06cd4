import * as assert from 'node:assert/strict';
import { specWith } from '../../spec';

export const INSTANCE_STORE = 'Amazon EC2 NVMe Instance Storage';
export const EBS = 'Amazon Elastic Block Store';

/** Runs a script, returns what it printed, and rejects if it fails. */
type Shell = (script: string) => Promise<string>;

/**
 * A root for the agent in which loop devices pass for NVMe disks. The agent sees no other device.
 * It works through a shell, so that the host bed and the guest can share it.
 */
export class Rig {
  static async create(sh: Shell, agent: string): Promise<Rig> {
    const root = await sh(`set -e; cd "$(mktemp -d)"; pwd -P
      mkdir -p dev etc/ecs-hpc proc/sys/kernel/random sys/block sys/devices/system/cpu
      ln -s /proc/self /proc/meminfo proc
      cat /proc/sys/kernel/random/boot_id >proc/sys/kernel/random/boot_id
      echo 0-1 >sys/devices/system/cpu/online
      for array in md125 md126 md127; do ln -s /dev/$array dev; ln -s /sys/block/$array sys/block; done`);
    return new Rig(sh, agent, root);
  }

  readonly disks: string[] = [];
  readonly mount: string;
  readonly scratch: string;

  private constructor(
    private readonly shell: Shell,
    private readonly agent: string,
    readonly root: string,
  ) {
    this.mount = `${root}/mnt/ecs-hpc`;
    this.scratch = `${root}/run/ecs-hpc/scratch`;
  }

  sh(script: string): Promise<string> {
    return this.shell(`set -e; cd ${this.root}; ${script}`);
  }

  /** Returns the device. XFS needs 300 MB. */
  async addDisk(model: string): Promise<string> {
    const name = `nvme${this.disks.length}n1`;
    const device = await this.sh(`truncate -s 320M ${name}.img; losetup --find --show ${name}.img`);
    this.disks.push(device);
    await this.sh(`ln -s ${device} dev/${name}; mkdir -p sys/block/${name}/device; cd sys/block/${name}
      printf '%-40s\\n' '${model}' >device/model; echo serial-${name} >device/serial
      ln -s ${device.replace('/dev', '/sys/block')}/size ${device.replace('/dev', '/sys/block')}/holders .`);
    return device;
  }

  /** The agent's real boot step. Its placeholder image is in a registry, so it needs no Docker. */
  boot(hardware: object | undefined, changes = {}): Promise<string> {
    const placeholder = { ...specWith().placeholder, image: 'example/pause' };
    const spec = JSON.stringify(specWith({ placeholder, hardware, ...changes }));
    return this.sh(`echo '${spec}' >etc/ecs-hpc/spec.json; ${this.agent} --root ${this.root} boot`);
  }

  /** Drops what does not outlast a shutdown: mounts, arrays and /run. */
  async shutDown(): Promise<void> {
    const holders = this.disks.map((device) => `${device.replace('/dev', '/sys/block')}/holders/*`).join(' ');
    await this.sh(`findmnt -rno TARGET | grep ^${this.root}/ | tac | xargs -r umount
      for array in ${holders}; do if [ -e $array ]; then mdadm --stop /dev/$(basename $array); fi; done
      rm -rf run`);
  }

  async erase(devices: string[]): Promise<void> {
    for (const device of devices) await this.sh(`blkdiscard --force ${device}`);
  }

  async assertBlank(device: string): Promise<void> {
    assert.equal(await this.sh(`cmp --bytes=320M ${device} /dev/zero && echo blank`), 'blank');
  }

  async close(): Promise<void> {
    await this.shutDown();
    for (const device of this.disks) await this.sh(`losetup --detach ${device}`);
    await this.shell(`rm -r --one-file-system ${this.root}`);
  }
}

/** Takes a volume of `count` disks through a second run, a reboot, and a stop and start, beside a blank EBS volume. */
export async function checkVolumeLifetime(rig: Rig, count: number): Promise<void> {
  const ebs = await rig.addDisk(EBS);
  const disks = [];
  while (disks.length < count) disks.push(await rig.addDisk(INSTANCE_STORE));
  const boot = () => rig.boot({ instanceStore: { minDisks: count } });
  const files = () => rig.sh(`ls ${rig.scratch}/`);

  assert.match(await boot(), /made the instance store/);
  const bytes = Number(await rig.sh(`echo x >${rig.scratch}/result; df -B1 --output=size ${rig.scratch}/ | tail -n 1`));
  assert.ok(bytes > (count - 0.5) * 320 * 2 ** 20 && bytes <= count * 320 * 2 ** 20, `the volume has ${bytes} bytes`);
  await boot();
  assert.equal(await files(), 'result');
  assert.match(await rig.sh(`findmnt -rno FSTYPE,OPTIONS ${rig.mount}`), /^xfs rw,nosuid,nodev[^\n]*$/);

  await rig.shutDown();
  assert.match(await boot(), /kept the instance store/);
  assert.equal(await files(), 'result');

  await rig.shutDown();
  await rig.erase(disks);
  assert.match(await boot(), /made the instance store/);
  assert.equal(await files(), '');
  await rig.assertBlank(ebs);
}
