import type { Problem } from '../../../lib/model/protocol';
import { formatDuration } from '../../../lib/model/quantities';
import type { Log } from '../../platform/log';
import type { NodePart } from './part';

/** Longer than any one call may take, and than stopping a task. */
const OVERRUN_MS = 60_000;
/** A restart loses nothing, since recovery is an ordinary pass. */
const WEDGED_MS = 5 * 60_000;
export const CHECK_EVERY_MS = 30_000;
/** How long systemd waits for a heartbeat before it restarts the daemon. */
export const SILENCE_LIMIT_MS = 4 * CHECK_EVERY_MS;

export interface WatchdogPorts {
  readonly log: Log;
  /** How long the pass in progress has run; 0 between passes. */
  passAgeMs(): number;
  /** Tells systemd that the process still runs its timers. */
  heartbeat(): void;
  /** Ends the process, for systemd to start another. */
  exit(cause: string): void;
}

/** Notices a pass that does not end. A process that cannot even notice is left to systemd. */
export class Watchdog implements NodePart {
  constructor(private readonly ports: WatchdogPorts) {}

  get problems(): Problem[] {
    const ageMs = this.ports.passAgeMs();
    if (ageMs < OVERRUN_MS) return [];
    const message = `a pass has run for ${formatDuration(ageMs)}, so this status is old; the agent restarts at ${formatDuration(WEDGED_MS)}`;
    return [{ code: 'pass-overrun', message }];
  }

  /** To be called every `CHECK_EVERY_MS`. */
  check(): void {
    const { log, passAgeMs, heartbeat, exit } = this.ports;
    for (const { message } of this.problems) log.warn(message);
    if (passAgeMs() >= WEDGED_MS) exit(`a pass did not end within ${formatDuration(WEDGED_MS)}`);
    else heartbeat();
  }
}
