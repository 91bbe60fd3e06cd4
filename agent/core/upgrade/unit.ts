import * as fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { NODE_PATHS } from '../../../lib/model/layout';
import { readIfPresent } from '../../platform/files';
import type { Host } from '../../platform/host';
import { ask } from '../control/client';

const UNIT = 'ecs-hpc-agent.service';
/** A build must answer within the first of these, and then stay up for the second. */
const ANSWER_WITHIN_MS = 45_000;
const STAY_UP_MS = 5_000;
const POLL_MS = 250;

/** The build that answers on the agent's socket, if any does. */
export async function runningBuild(host: Host, options: { patienceMs?: number } = {}): Promise<string | undefined> {
  return (await ask(host, { verb: 'status' }, options)).status?.agent.build;
}

export async function stopAgent(host: Host): Promise<void> {
  await systemctl(host, 'stop');
}

/** Restarts the agent's unit, and throws unless `build` answers from it and stays up. */
export async function startAgent(host: Host, build: string): Promise<void> {
  const failureFile = host.path(NODE_PATHS.agentFailure);
  const mainPid = () => systemctl(host, 'show', '--value', '--property=MainPID');
  fs.rmSync(failureFile, { force: true, recursive: true });
  // One job, so that a Run Command that is cancelled here cannot leave the unit stopped.
  await systemctl(host, 'restart');
  const pid = await mainPid();

  const answers = async () => {
    const answered = (await runningBuild(host, { patienceMs: POLL_MS })) === build;
    if (pid !== '0' && (await mainPid()) === pid) return answered;
    const reason = readIfPresent(failureFile)?.trim() || `see journalctl -u ${UNIT}`;
    throw new Error(`it exited (${reason})`);
  };

  const deadline = performance.now() + ANSWER_WITHIN_MS;
  while (!(await answers())) {
    if (performance.now() > deadline) throw new Error(`it did not answer within ${ANSWER_WITHIN_MS / 1000} s`);
    await sleep(POLL_MS);
  }
  await sleep(STAY_UP_MS);
  if (!(await answers())) throw new Error('it stopped answering');
}

async function systemctl(host: Host, ...args: string[]): Promise<string> {
  const { code, stdout, stderr } = await host.run('systemctl', [...args, UNIT], { timeoutMs: 60_000 });
  if (code !== 0) throw new Error(`systemctl ${args[0]} failed: ${stderr.trim()}`);
  return stdout.trim();
}
