import * as fs from 'node:fs';
import * as path from 'node:path';
import { formatIdList, type IdSet } from '../../../lib/model/cpu-set';
import type { Host } from '../../platform/host';

/** Where the memory controller is mounted, on cgroup v2 and on v1. */
const HIERARCHIES = ['/sys/fs/cgroup', '/sys/fs/cgroup/memory'];
const TASKSET_TIMEOUT_MS = 5000;

/**
 * Keeps the processes that load pools off dedicated cores.
 * It sets their affinity, which works alike for a container and for a bare process, and which their children inherit.
 */
export class LoaderAffinity {
  /** The CPU list that each process was last given. */
  private given = new Map<string, string>();

  constructor(
    private readonly host: Pick<Host, 'path' | 'run'>,
    private readonly cgroupNames: () => readonly RegExp[],
  ) {}

  async confineTo(cpus: IdSet): Promise<void> {
    const list = formatIdList(cpus);
    const given = new Map<string, string>();
    for (const pid of this.loaders()) {
      // taskset fails for a process that has just ended. A process that is still there is tried again next time.
      if (this.given.get(pid) === list || (await this.setAffinity(pid, list))) given.set(pid, list);
    }
    this.given = given;
  }

  private async setAffinity(pid: string, list: string): Promise<boolean> {
    const words = ['--all-tasks', '--cpu-list', '--pid', list, pid];
    return (await this.host.run('taskset', words, { timeoutMs: TASKSET_TIMEOUT_MS })).code === 0;
  }

  private loaders(): string[] {
    const patterns = this.cgroupNames();
    if (patterns.length === 0) return [];
    return HIERARCHIES.flatMap((hierarchy) => childrenOf(this.host.path(hierarchy)))
      .filter((cgroup) => patterns.some((pattern) => pattern.test(path.basename(cgroup))))
      .flatMap(processesUnder);
  }
}

function processesUnder(cgroup: string): string[] {
  const own = unlessGone(() => fs.readFileSync(path.join(cgroup, 'cgroup.procs'), 'utf8').split('\n'));
  return [...own.filter((pid) => /^[1-9]\d*$/.test(pid)), ...childrenOf(cgroup).flatMap(processesUnder)];
}

function childrenOf(cgroup: string): string[] {
  return unlessGone(() => fs.readdirSync(cgroup, { withFileTypes: true }))
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => path.join(cgroup, name));
}

/** A cgroup can be removed at any moment, and reading it then fails in more than one way. */
function unlessGone<T>(read: () => T[]): T[] {
  try {
    return read();
  } catch {
    return [];
  }
}
