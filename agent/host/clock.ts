import * as z from 'zod/mini';
import type { Clock } from '../node/ports';
import { writeAtomically } from './files';
import type { Host } from './host';
import { readBootId } from './machine';
import { readStored } from './stored-file';

const RECORD_PATH = '/run/ecs-hpc/clock.json';
const VERSION = 1;
const Record = z.object({ version: z.literal(VERSION), bootId: z.string(), bootedAt: z.number() });

/** CLOCK_MONOTONIC, which every process of a boot shares. */
const sinceBootMs = () => Number(process.hrtime.bigint() / 1_000_000n);

/**
 * The steady clock is set from the wall clock once a boot, and then only counts.
 * Its setting is kept in /run, so that a stored deadline means the same to the next daemon.
 */
export function openClock(host: Host): Clock {
  const file = host.path(RECORD_PATH);
  const bootId = readBootId(host);
  const stored = readStored(host, file, VERSION, Record);
  const bootedAt = stored?.bootId === bootId ? stored.bootedAt : Date.now() - sinceBootMs();
  try {
    if (stored?.bootedAt !== bootedAt)
      writeAtomically(file, `${JSON.stringify({ version: VERSION, bootId, bootedAt })}\n`);
  } catch {
    // The next daemon then sets its own clock, which differs only if the wall clock has stepped.
  }
  return { now: () => bootedAt + sinceBootMs(), wallClock: () => Date.now() };
}
