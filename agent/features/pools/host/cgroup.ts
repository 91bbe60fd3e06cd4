import * as fs from 'node:fs';
import * as path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readIfPresent } from '../../../platform/files';
import type { Host } from '../../../platform/host';
import { tagOf } from './layout';

const KILL_TRIES = 100;
const KILL_PAUSE_MS = 100;
/** Joins the cgroup, and asks to be killed ahead of any task, since tmpfs pages do not raise its OOM score. */
const ENTER = 'echo $$ >"$0" && echo 1000 >/proc/self/oom_score_adj && exec "$@"';

/** Pages are charged to whoever first writes them, so a version is filled from a cgroup of its own. */
export class PoolCgroup {
  private readonly isV2: boolean;
  private readonly folder: string;

  constructor(host: Host, id: string) {
    this.isV2 = fs.existsSync(host.path('/sys/fs/cgroup/cgroup.controllers'));
    this.folder = path.join(host.path(this.isV2 ? '/sys/fs/cgroup' : '/sys/fs/cgroup/memory'), tagOf(id));
  }

  /** Does nothing on a machine with no memory controller. */
  create(limitBytes: number): void {
    if (!fs.existsSync(path.dirname(this.folder))) return;
    fs.mkdirSync(this.folder);
    const limit = this.file(this.isV2 ? 'memory.max' : 'memory.limit_in_bytes');
    if (fs.existsSync(limit)) fs.writeFileSync(limit, String(limitBytes));
  }

  /** The command line that runs `command` inside. */
  wrap(command: string, args: readonly string[]): [command: string, args: string[]] {
    if (!fs.existsSync(this.folder)) return [command, [...args]];
    return ['sh', ['-c', ENTER, this.file('cgroup.procs'), command, ...args]];
  }

  /** A loader outlives the agent that started it, since it has left the agent's unit. */
  async killAll(): Promise<void> {
    for (let tries = 0; tries < KILL_TRIES; tries++) {
      const pids = (readIfPresent(this.file('cgroup.procs')) ?? '').split('\n').map(Number).filter(Boolean);
      if (pids.length === 0) return;
      for (const pid of pids) kill(pid);
      await sleep(KILL_PAUSE_MS);
    }
    throw new Error(`the loader in ${this.folder} does not end`);
  }

  remove(): void {
    if (fs.existsSync(this.folder)) fs.rmdirSync(this.folder);
  }

  private file(name: string): string {
    return path.join(this.folder, name);
  }
}

function kill(pid: number): void {
  try {
    process.kill(pid, 'SIGKILL');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
  }
}
