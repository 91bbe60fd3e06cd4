import * as z from 'zod/mini';
import { bootRecord } from './boot-record';
import type { Host } from './host';

export interface Clock {
  /** Epoch milliseconds on a steady clock, which cannot step. For every interval and deadline. */
  now(): number;
  /** Only for issue times and leases, which other machines' clocks have a part in. */
  wallClock(): number;
}

/** CLOCK_MONOTONIC, which every process of a boot shares. */
const sinceBootMs = () => Number(process.hrtime.bigint() / 1_000_000n);

/**
 * The steady clock is set from the wall clock once a boot, and then only counts.
 * Its setting is recorded, so that a stored deadline means the same to the next daemon.
 */
export function openClock(host: Host): Clock {
  const record = bootRecord(host, 'clock', z.object({ bootedAt: z.number() }));
  const stored = record.read();
  const bootedAt = stored?.bootedAt ?? Date.now() - sinceBootMs();
  try {
    if (!stored) record.write({ bootedAt });
  } catch {
    // The next daemon then sets its own clock, which differs only if the wall clock has stepped.
  }
  return { now: () => bootedAt + sinceBootMs(), wallClock: () => Date.now() };
}
