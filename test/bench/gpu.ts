import * as fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { ECS } from '@aws-sdk/client-ecs';
import { NODE_PATHS } from '../../lib/model/layout';
import { type LocalNode, Sandbox, SSM_POLL_MS, synthesize } from '../sandbox';
import { NOT_LOADED, xidLine } from '../sandbox/node/gpus/gpus';
import { BOOT_SCRIPT } from '../sandbox/node/local-node';
import { median, timed } from './statistics';

/*
 * Each round boots a node of the example in the sandbox, by the real boot.sh, with its GPU not ready: in turn for want
 * of a device node and of a driver. A shell loop that looks every 3 s waits beside it. The GPU then turns ready at a
 * random moment, one in each equal part of those 3 s. From that moment:
 *
 * - waitLagMs: until the GPU no longer holds the gate shut, and the boot hands the node to the daemon.
 * - pollLagMs: the same for the shell loop.
 * - gateLagMs: until the gate's file exists. This adds the start of the daemon's GPU watch, a pass and its answer, which every boot has.
 *
 * The node then registers, and Xid 79 is added to its kernel log.
 *
 * - faultToDrainMs: until ECS has it as DRAINING.
 * - drainCallMs: that one call alone, from this process.
 *
 * nvidia-smi is a stand-in that answers in milliseconds. A real one's own time comes on top.
 */

const ROUNDS = 12;
const OTHER_STEPS_MS = 1500;
const POLL_MS = 3000;
const POLL = 'until [ -e "$ECS_HPC_ROOT/dev/nvidia0" ] && nvidia-smi --query-gpu=uuid --format=csv; do sleep 3; done';

async function until(what: string, isSo: () => unknown): Promise<number> {
  const deadline = performance.now() + 60_000;
  while (!isSo()) {
    if (performance.now() > deadline) throw new Error(`waited in vain for ${what}`);
    await sleep(2);
  }
  return performance.now();
}

async function measureBoot(node: LocalNode, lacksDevice: boolean, delayMs: number) {
  if (lacksDevice) node.gpus.setDeviceNodes(0);
  else node.gpus.fail(9, NOT_LOADED);
  const boot = node.run(`bash "$ECS_HPC_ROOT${BOOT_SCRIPT}"`);
  await until('the daemon to be started', () => node.standInCalls().includes('systemctl start ecs-hpc-agent'));
  node.daemon.start();
  await until('the wait to begin', () => node.gpus.calls.some((call) => call.startsWith('--query-gpu')));
  // The figures are for a GPU that is the last thing to be ready.
  await sleep(OTHER_STEPS_MS);
  const polled = node.run(POLL).then(() => performance.now());

  await sleep(delayMs);
  const ready = performance.now();
  if (lacksDevice) node.gpus.setDeviceNodes(1);
  else node.gpus.answerFor(1);
  const released = await until('the wait to end', () => !fs.existsSync(node.path(NODE_PATHS.awaiting)));
  const opened = await until('the gate', () => fs.existsSync(node.path(NODE_PATHS.gate)));
  await boot;
  return { waitLagMs: released - ready, pollLagMs: (await polled) - ready, gateLagMs: opened - ready };
}

async function measureFault(sandbox: Sandbox, client: ECS, node: LocalNode) {
  await node.resume();
  await until('the node to be whole', () => node.attributes()['hpc.reserved-cpu'] === '512');
  const arn = node.containerInstanceArn;
  const faultToDrainMs = await timed(() => {
    node.gpus.logKernel(xidLine(79));
    return until('DRAINING', () => sandbox.ecs.instance(arn).status === 'DRAINING');
  });
  const drain = { cluster: sandbox.cluster, containerInstances: [arn], status: 'DRAINING' as const };
  return { faultToDrainMs, drainCallMs: await timed(() => client.updateContainerInstancesState(drain)) };
}

export async function gpu(): Promise<Record<string, number>> {
  const app = await synthesize();
  const sandbox = await Sandbox.start({ app, instances: 0, newNodeDelayMs: SSM_POLL_MS });
  const client = new ECS(sandbox.clientConfig());
  try {
    const rounds: Record<string, number>[] = [];
    for (let round = 0; round < ROUNDS; round++) {
      // The sandbox's own systemctl is a Node process, whose start would be counted. This one leaves the work to us.
      const node = await sandbox.launch({ holdAt: 'boot', standIns: { systemctl: '[ "$1" = start ]' } });
      const boot = await measureBoot(node, round % 2 === 0, ((round + Math.random()) / ROUNDS) * POLL_MS);
      rounds.push({ ...boot, ...(await measureFault(sandbox, client, node)) });
      await node.terminate();
    }
    return Object.fromEntries(Object.keys(rounds[0]).map((name) => [name, median(rounds.map((each) => each[name]))]));
  } finally {
    client.destroy();
    await sandbox.stop();
    fs.rmSync(app, { recursive: true });
  }
}
