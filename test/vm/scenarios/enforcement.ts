import * as assert from 'node:assert/strict';
import { containerName } from '../runtime';
import type { VmNode } from '../scenario';

const SLICE = '/sys/fs/cgroup/ecstasks.slice';
const TARGET_MIB = 320;
const JOB_MIB = 600;

/** `enforceReservations` caps all tasks together, never below their use, and again after systemd undoes it. */
export default async function (bed: VmNode) {
  const { guest } = bed;
  const cap = () => bed.mibIn(`${SLICE}/memory.max`);
  const use = () => bed.mibIn(`${SLICE}/memory.current`);
  const capBecomes = (mib: number) => bed.eventually(async () => assert.equal(await cap(), mib));
  const reservable = (await guest.agent('status')).status.reservable.memoryMiB;
  await capBecomes(reservable);

  // dd keeps its buffer for as long as nothing reads the pipe.
  const job = await bed.startTask(`trap exit TERM; dd if=/dev/zero bs=${JOB_MIB}M count=1 | sleep 1d & wait`);
  await bed.eventually(async () => assert.ok((await use()) > JOB_MIB));
  const placeholders = await bed.reserve('cache', `--memory=${reservable - TARGET_MIB}MiB`);
  await bed.eventually(async () => assert.ok((await cap()) < reservable));
  bed.note(`target ${TARGET_MIB} MiB, tasks use ${Math.round(await use())} MiB: the cap is ${await cap()} MiB`);
  assert.ok((await use()) > JOB_MIB && (await cap()) > (await use()));
  assert.match(await guest.sh(`cat ${SLICE}/memory.events`), /^oom_kill 0$/m);

  await guest.node.endTask(job.arn);
  await capBecomes(TARGET_MIB);
  bed.note(`with that task ended, the cap is ${await cap()} MiB`);

  const greedy = await bed.startTask(`exec dd if=/dev/zero of=/dev/null bs=${JOB_MIB}M count=1`);
  await bed.eventually(() => assert.equal(greedy.lastStatus, 'STOPPED'));
  assert.equal(await guest.sh(`docker inspect --format '{{.State.ExitCode}}' ${containerName(greedy)}`), '137');
  assert.ok(placeholders.every(({ lastStatus }) => lastStatus === 'RUNNING'));
  bed.note(`a task that took ${JOB_MIB} MiB was killed, and the placeholders were not`);

  // The agent is paused, so that what systemd leaves can be seen.
  await guest.sh('systemctl kill --signal=STOP ecs-hpc-agent && systemctl daemon-reload');
  try {
    await capBecomes(Number.POSITIVE_INFINITY);
  } finally {
    await guest.sh('systemctl kill --signal=CONT ecs-hpc-agent');
  }
  await capBecomes(TARGET_MIB);
  bed.note('daemon-reload lifted the cap, and the agent put it back');

  await bed.release('cache');
  await capBecomes(reservable);
}
