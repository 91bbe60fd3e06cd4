import * as z from 'zod/mini';
import { describeError } from '../../platform/errors';
import { writeAtomically } from '../../platform/files';
import type { Host } from '../../platform/host';
import type { Log } from '../../platform/log';
import { readStored } from '../../platform/stored-file';
import type { Assignment } from './plan';

/** In memory: no container outlives a boot, and a write must not wait for a disk. */
export const ASSIGNMENTS_PATH = '/run/ecs-hpc/cpus.json';
const VERSION = 1;

const ids = z.array(z.int());
const Stored = z.object({
  version: z.literal(VERSION),
  assignments: z.array(
    z.object({ id: z.string(), held: ids, cpus: ids, mems: z.optional(ids), unmet: z.array(z.string()) }),
  ),
});

/** Carries assignments over a restart of the agent. Without it, the plan recovers them from Docker's cpusets. */
export class AssignmentFile {
  private stored?: z.infer<typeof Stored>;

  constructor(
    private readonly host: Host,
    private readonly log: Pick<Log, 'warn'>,
  ) {}

  private get file(): string {
    return this.host.path(ASSIGNMENTS_PATH);
  }

  load(): readonly Assignment[] {
    this.stored = readStored(this.host, this.file, VERSION, Stored);
    return this.stored?.assignments ?? [];
  }

  save(assignments: readonly Assignment[]): void {
    // The fields of a later release stay.
    const earlier = new Map(this.stored?.assignments.map((each) => [each.id, each]));
    const merged = assignments.map((each) => ({ ...earlier.get(each.id), mems: undefined, ...each }));
    try {
      writeAtomically(this.file, `${JSON.stringify({ ...this.stored, version: VERSION, assignments: merged })}\n`);
    } catch (error) {
      this.log.warn(`cannot write ${this.file}: ${describeError(error)}`);
    }
  }
}
