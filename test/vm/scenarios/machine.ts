import * as assert from 'node:assert/strict';
import type { VmNode } from '../scenario';

/** The guest is what the other scenarios take it for, and the agent is shielded from the OOM killer there. */
export default async function ({ guest, note }: VmNode) {
  const docker = await guest.sh("docker info --format '{{.CgroupDriver}} v{{.CgroupVersion}}'");
  assert.equal(docker, 'systemd v2');
  assert.equal(await guest.sh('cat /sys/devices/system/node/online'), '0-1');
  assert.equal(await guest.sh('systemctl --failed --no-legend'), '');

  const agent = `/proc/${await guest.unit('ecs-hpc-agent', 'MainPID')}`;
  assert.equal(await guest.sh(`cat ${agent}/oom_score_adj`), '-900');
  assert.equal(await guest.sh(`readlink ${agent}/ns/mnt`), await guest.sh('readlink /proc/1/ns/mnt'));
  note(`kernel ${await guest.sh('uname -r')}, cgroups ${docker}, Node ${await guest.sh(`${agent}/exe --version`)}`);
}
