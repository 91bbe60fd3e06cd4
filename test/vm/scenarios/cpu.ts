import * as assert from 'node:assert/strict';
import type { Task } from '../../sandbox';
import { containerName } from '../runtime';
import type { VmNode } from '../scenario';

const JOB = 'grep Cpus_allowed_list /proc/self/status; trap exit TERM; sleep 1d & wait';

/** CPU classes under systemd and cgroup v2, on two nodes that each have one core of two threads. */
export default async function (bed: VmNode) {
  const { guest } = bed;
  const start = (cpuClass: string, cpu: number) =>
    bed.startTask(JOB, { cpu, dockerLabels: { 'hpc.cpu-class': cpuClass } });
  const allowed = async (task: Task) => {
    const procs = `/sys/fs/cgroup/ecstasks.slice/ecstasks-${task.id}.slice/docker-*.scope/cgroup.procs`;
    const status = await guest.sh(`cat /proc/$(head -n 1 ${procs})/status`);
    return ['Cpus', 'Mems'].map((name) => new RegExp(`${name}_allowed_list:\\s*(\\S+)`).exec(status)[1]);
  };
  const runsOn = (task: Task, cpus: string, mems: string) =>
    bed.eventually(async () => assert.deepEqual(await allowed(task), [cpus, mems]));

  const { counts } = JSON.parse(await guest.sh('ecs-hpc-agent topology --json'));
  assert.deepEqual(counts, { packages: 2, numaNodes: 2, cores: 2, cpus: 4 });

  const whole = await start('bound', 2048);
  await runsOn(whole, '0-1', '0');
  const quiet = await start('quiet', 1024);
  await runsOn(quiet, '2', '1');
  bed.note('one job has CPUs 0-1 and node 0; one with hidden hyperthreads has CPU 2 and node 1');

  await guest.node.endTask(whole.arn);
  const shared = await bed.startTask(JOB);
  await runsOn(shared, '0-1', '0-1');
  for (const [name, task] of Object.entries({ whole, quiet, shared })) {
    bed.note(`the first command of "${name}" saw ${await guest.sh(`docker logs ${containerName(task)}`)}`);
  }

  // The agent is paused, so that what systemd leaves can be seen.
  await guest.sh('systemctl kill --signal=STOP ecs-hpc-agent && systemctl daemon-reload');
  try {
    assert.deepEqual([await allowed(quiet), await allowed(shared)].map(String), ['2,1', '0-1,0-1']);
  } finally {
    await guest.sh('systemctl kill --signal=CONT ecs-hpc-agent && systemctl restart ecs-hpc-agent');
  }
  await bed.eventually(async () => assert.equal((await guest.agent('status')).status.cpus.dedicated, '2-3'));
  assert.deepEqual(await allowed(quiet), ['2', '1']);
  bed.note('both kept their CPUs over daemon-reload and a restart of the agent');

  await guest.node.endTask(quiet.arn);
  await runsOn(shared, '0-3', '0-1');
  bed.note('the shared container got the freed core back');
  await guest.node.endTask(shared.arn);
}
