import * as fs from 'node:fs';
import * as path from 'node:path';
import { enableUnit, writeInto } from '../../../host/boot/furnish';
import { StandInGpus } from './gpus';

/** A guest's /dev is new at each boot. A container has no kernel log, so there a plain file stands for it. */
const driverService = (count: number) => `[Unit]
Before=ecs-hpc-boot.service
[Service]
Type=oneshot
ExecStart=/usr/bin/touch /dev/nvidiactl ${Array.from({ length: count }, (_, index) => `/dev/nvidia${index}`).join(' ')}
ExecStart=/bin/sh -c '[ -e /dev/kmsg ] || touch /dev/kmsg'
`;

/** Gives the root of a guest that boots for real `count` GPUs, and ecs-init's listing of them. */
export function furnishGpus(root: string, count: number): void {
  if (count === 0) return;
  new StandInGpus(root).install(count);
  enableUnit(root, 'nvidia-driver.service', driverService(count));
  writeInto(root, 'usr/libexec/ecs-init', fs.readFileSync(path.join(__dirname, 'ecs-init.sh'), 'utf8'), 0o755);
  // Named to sort first, since the real one is in the unit itself.
  writeInto(root, 'etc/systemd/system/ecs.service.d/00-init.conf', '[Service]\nExecStartPre=/usr/libexec/ecs-init\n');
}
