import * as assert from 'node:assert/strict';
import { containerName } from '../runtime';
import type { VmNode } from '../scenario';

/** The image that the node built holds a reservation, uses next to nothing, and returns after a Docker restart. */
export default async function (bed: VmNode) {
  const { guest } = bed;
  const before = guest.node.remaining().memory;
  const [placeholder] = await bed.reserve('cache', '--memory=512MiB');
  assert.equal(guest.node.remaining().memory, before - 512);

  const pid = await guest.sh(`docker inspect --format '{{.State.Pid}}' ${containerName(placeholder)}`);
  assert.match(await guest.sh(`ps -o uid=,args= -p ${pid}`), /^65534 +\/sleep infinity$/);
  const useMiB = await bed.mibIn(`/sys/fs/cgroup$(cut -d: -f3 /proc/${pid}/cgroup)/memory.current`);
  bed.note(`the placeholder uses ${useMiB.toFixed(2)} MiB`);
  assert.ok(useMiB < 2);

  const agentRun = await guest.unit('ecs-hpc-agent', 'InvocationID');
  await guest.sh('systemctl restart docker');
  await bed.eventually(async () => {
    assert.equal(placeholder.lastStatus, 'STOPPED');
    const { reservations } = (await guest.agent('status')).status;
    assert.deepEqual(
      reservations.map(({ state }) => state),
      ['held', 'held'],
    );
    assert.equal(guest.node.remaining().memory, before - 512);
  });
  assert.equal(await guest.unit('ecs-hpc-agent', 'InvocationID'), agentRun);

  await bed.release('cache');
  assert.equal(guest.node.remaining().memory, before);
}
