import * as fs from 'node:fs';
import * as path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { NODE_PATHS } from '../../../lib/model/layout';
import type { Host } from '../../platform/host';
import { ask } from '../control/client';

/*
 * The daemon starts beside the boot's steps. The boot holds it at two stages, so that the two never both work on
 * the state, a pool or the GPUs:
 *
 * - `preparing`: it has only loaded its code.
 * - `awaiting`: the state and the pools are its own, and it has made one pass. It neither watches what the boot still
 *   waits for, nor opens its socket, since a request could restart it with another spec.
 */
const STAGES = ['preparing', 'awaiting'] as const;
type Stage = (typeof STAGES)[number];

const POLL_MS = 5;
/** After this the boot script takes over the wait, and reports a daemon that has failed. */
const ANSWER_WITHIN_MS = 10_000;

const exists = (host: Host, file: string) => fs.existsSync(host.path(file));

/** Never fails for the daemon's sake: the boot script starts one that has not answered, and says why it cannot. */
export async function startOnStandby(host: Host): Promise<void> {
  fs.mkdirSync(path.dirname(host.path(NODE_PATHS.preparing)), { recursive: true });
  for (const stage of STAGES) fs.writeFileSync(host.path(NODE_PATHS[stage]), '');
  // On a kept node it may be left from an earlier try.
  fs.rmSync(host.path(NODE_PATHS.agentFailure), { force: true, recursive: true });
  await host.run('systemctl', ['start', 'ecs-hpc-agent']);
}

export function release(host: Host, stage: Stage): void {
  fs.rmSync(host.path(NODE_PATHS[stage]), { force: true });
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
 * Whether a boot holds the daemon at this stage. One that fails or runs out of time never lets go, and `give-up.sh`
 * stops the daemon. One that an operator starts after that is not held.
 */
export function isHeld(host: Host, stage: Stage): boolean {
  return exists(host, NODE_PATHS[stage]) && !exists(host, NODE_PATHS.gate) && !exists(host, NODE_PATHS.bootFailed);
}

export async function awaitRelease(host: Host, stage: Stage): Promise<void> {
  if (!isHeld(host, stage)) return;
  // Giving up lets go of no daemon that is waiting.
  while (exists(host, NODE_PATHS[stage]) && !exists(host, NODE_PATHS.gate)) await sleep(POLL_MS);
}
