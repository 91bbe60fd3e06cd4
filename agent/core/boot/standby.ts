import * as fs from 'node:fs';
import * as path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { NODE_PATHS } from '../../../lib/model/layout';
import type { Host } from '../../platform/host';
import { ask } from '../control/client';

/*
 * The daemon starts beside the boot's steps, but only loads its code. Until the boot hands the node over it reads
 * no state and opens no socket, so the two never both work on pools, the state or GPUs.
 */

const POLL_MS = 5;
/** After this the boot script takes over the wait, and reports a daemon that has failed. */
const ANSWER_WITHIN_MS = 10_000;

const exists = (host: Host, file: string) => fs.existsSync(host.path(file));

/** Never fails for the daemon's sake: the boot script starts one that has not answered, and says why it cannot. */
export async function startOnStandby(host: Host): Promise<void> {
  fs.mkdirSync(path.dirname(host.path(NODE_PATHS.preparing)), { recursive: true });
  fs.writeFileSync(host.path(NODE_PATHS.preparing), '');
  // On a kept node it may be left from an earlier try.
  fs.rmSync(host.path(NODE_PATHS.agentFailure), { force: true, recursive: true });
  await host.run('systemctl', ['start', 'ecs-hpc-agent']);
}

export function handOver(host: Host): void {
  fs.rmSync(host.path(NODE_PATHS.preparing), { force: true });
}

/** Spares the boot script its own question, for which it would have to start Node once more. */
export async function awaitAnswer(host: Host): Promise<void> {
  const deadline = performance.now() + ANSWER_WITHIN_MS;
  while (performance.now() < deadline && !exists(host, NODE_PATHS.agentFailure)) {
    if (exists(host, NODE_PATHS.socket) && (await ask(host, { verb: 'status' }, { patienceMs: 0 })).status) {
      fs.writeFileSync(host.path(NODE_PATHS.agentAnswered), '');
      return;
    }
    await sleep(POLL_MS);
  }
}

/**
 * The daemon's side. A boot that fails or runs out of time never hands over, and `give-up.sh` stops the daemon.
 * One that an operator starts after that does not wait.
 *
 * @param meanwhile may use the wait, but must change nothing
 */
export async function awaitHandOver(host: Host, meanwhile?: () => void): Promise<void> {
  const isPreparing = () => exists(host, NODE_PATHS.preparing) && !exists(host, NODE_PATHS.gate);
  if (!isPreparing() || exists(host, NODE_PATHS.bootFailed)) return;
  meanwhile?.();
  while (isPreparing()) await sleep(POLL_MS);
}
