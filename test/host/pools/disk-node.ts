import * as fs from 'node:fs';
import type { LocalNode, Sandbox } from '../../sandbox';
import { LoopVolume, unmountBelow } from './loop-volume';

/** Where the boot would mount the instance store. It takes one that it finds there. */
export const VOLUME = '/mnt/ecs-hpc';

/** A node of the sandbox with real mounts, and a loop device for its instance store. It is held before its boot. */
export async function launchDiskNode(sandbox: Sandbox, env = {}) {
  const volume = new LoopVolume(4096);
  const standIns = { mount: 'exec /bin/mount "$@"', umount: 'exec /bin/umount "$@"' };
  const node: LocalNode = await sandbox.launch({ holdAt: 'boot', standIns, env });
  fs.symlinkSync('/proc/self', node.path('/proc/self'));
  volume.mount(node.path(VOLUME));

  async function powerOff(): Promise<void> {
    await node.powerOff();
    unmountBelow(node.root);
  }

  /** It is held before its boot again, and nothing of the volume is in the page cache. */
  async function powerCycle(): Promise<void> {
    await powerOff();
    await node.reboot({ holdAt: 'boot' });
    volume.mount(node.path(VOLUME));
  }
  return { node, powerOff, powerCycle };
}
