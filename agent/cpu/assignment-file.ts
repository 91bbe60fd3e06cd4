import * as z from 'zod/mini';
import { describeError, NewerFormatError } from '../errors';
import { readIfPresent, writeAtomically } from '../host/files';
import { parseVersioned } from '../host/stored-file';
import type { Log } from '../node/ports';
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
  constructor(
    private readonly file: string,
    private readonly log: Pick<Log, 'warn'>,
  ) {}

  load(): readonly Assignment[] {
    try {
      const text = readIfPresent(this.file);
      return text === undefined ? [] : parseVersioned(this.file, text, VERSION, Stored).assignments;
    } catch (error) {
      if (error instanceof NewerFormatError) throw error;
      this.log.warn(`cannot read ${this.file}, so CPU assignments are taken from Docker: ${describeError(error)}`);
      return [];
    }
  }

  save(assignments: readonly Assignment[]): void {
    try {
      writeAtomically(this.file, `${JSON.stringify({ version: VERSION, assignments })}\n`);
    } catch (error) {
      this.log.warn(`cannot write ${this.file}: ${describeError(error)}`);
    }
  }
}
