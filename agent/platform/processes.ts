import * as fs from 'node:fs';

export interface Process {
  readonly pid: number;
  readonly parent: number;
  /** Tells it from a later process with the same id. */
  readonly startedAt: string;
}

/** Whether a process has this id. To `kill`, 0 and below stand for whole groups. */
export function isAlive(pid: number): boolean {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch {
    return false;
  }
}

/**
 * The process and its descendants. One whose parent has ended belongs to init, and is not among them.
 *
 * A process group for each command would be simpler, but the command would then outlive a kill of our own group, which
 * is how a Run Command is cancelled.
 */
export function processTree(pid: number | undefined): Process[] {
  return withDescendants((each) => each.pid === pid);
}

/** Signals those that are still there, and whatever they have started since. */
export function signalTree(tree: readonly Process[], signal: NodeJS.Signals): void {
  const isKnown = (each: Process) =>
    tree.some(({ pid, startedAt }) => each.pid === pid && each.startedAt === startedAt);
  for (const { pid } of withDescendants(isKnown)) {
    try {
      process.kill(pid, signal);
    } catch {
      // It has just ended.
    }
  }
}

function withDescendants(isRoot: (each: Process) => boolean): Process[] {
  const all = allProcesses();
  const found = new Set(all.filter(isRoot));
  // The loop also visits what it adds.
  for (const { pid } of found) for (const each of all) if (each.parent === pid) found.add(each);
  return [...found];
}

function allProcesses(): Process[] {
  try {
    return fs.readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) ? readProcess(Number(name)) : []));
  } catch {
    return [];
  }
}

function readProcess(pid: number): Process[] {
  try {
    const stat = fs.readFileSync(`/proc/${pid}/stat`, 'utf8');
    // From the third field on. The second is the name, which may hold spaces and parentheses.
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    return [{ pid, parent: Number(fields[1]), startedAt: fields[19] ?? '' }];
  } catch {
    return [];
  }
}
