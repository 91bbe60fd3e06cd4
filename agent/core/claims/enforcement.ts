import type { CoreStatus, Problem } from '../../../lib/model/protocol';
import { Retrier } from '../../platform/retrier';
import type { NodeContext, TaskMemory } from '../node/ports';

/** Tasks go on allocating between the look at their use and the write, and placeholders need room to start. */
const HEADROOM_MIB = 256;

/** The cap follows the tasks' use down to the target. It never goes below that use, where the kernel would kill. */
export function nextCap(targetMiB: number, { capMiB, useMiB }: TaskMemory): number {
  return Math.max(targetMiB, HEADROOM_MIB, Math.min(capMiB, useMiB + HEADROOM_MIB));
}

/** Caps the memory of all tasks together, so that those with soft limits cannot eat what is reserved. */
export class Enforcement {
  cap?: CoreStatus['taskMemoryCap'];
  private readonly capping: Retrier;

  constructor(private readonly context: NodeContext) {
    this.capping = new Retrier(context, "cap the tasks' memory");
  }

  get problems(): Problem[] {
    return this.capping.problems;
  }

  async reconcile(targetMiB: number, hasTasks: boolean): Promise<void> {
    const { taskCgroup, spec } = this.context;
    if (!spec.enforceReservations) return;
    await this.capping.attempt(() => {
      this.cap = undefined;
      const memory = taskCgroup.read();
      if (!memory && hasTasks) throw new Error('tasks have no common cgroup; leave ECS_ENABLE_TASK_CPU_MEM_LIMIT on');
      if (!memory) return;
      const currentMiB = nextCap(targetMiB, memory);
      if (currentMiB !== memory.capMiB) taskCgroup.setCap(currentMiB);
      this.cap = { currentMiB, targetMiB };
    });
  }
}
