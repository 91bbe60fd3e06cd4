import { MINUTE_MS } from './model';

export interface ScalingSpeed {
  /** The real length of the scaler's minute. With `Infinity`, only `advance` moves it. Defaults to a minute. */
  readonly minuteMs?: number;
}

/** The most that the scaler's clock moves at once, so that a busy machine skips nothing. */
const STEP_MS = MINUTE_MS / 2;
const MAX_INTERVAL_MS = 250;

/** The scaler's clock, on real time. It stands still while a node boots, which at speed would seem to take hours. */
export class ScalingDriver {
  time = 0;
  private readonly boots = new Set<Promise<unknown>>();
  private timer?: NodeJS.Timeout;

  run(tick: () => void, { minuteMs = MINUTE_MS }: ScalingSpeed): void {
    if (!(minuteMs > 0)) throw new Error(`minuteMs must be above 0, not ${minuteMs}`);
    const intervalMs = Math.min((STEP_MS * minuteMs) / MINUTE_MS, MAX_INTERVAL_MS);
    this.stop();
    this.timer = setInterval(() => {
      if (this.boots.size === 0) this.time += (intervalMs * MINUTE_MS) / minuteMs;
      tick();
    }, intervalMs).unref();
  }

  async advance(tick: () => void, minutes: number): Promise<void> {
    for (let left = minutes * MINUTE_MS; left > 0; left -= STEP_MS) {
      await Promise.all(this.boots);
      this.time += Math.min(left, STEP_MS);
      tick();
    }
    await Promise.all(this.boots);
  }

  /** A node whose boot fails stays in its group, unregistered, as on EC2. */
  standStillFor(boot: Promise<unknown>): void {
    const ended = boot.catch(() => {}).then(() => this.boots.delete(ended));
    this.boots.add(ended);
  }

  stop(): void {
    clearInterval(this.timer);
  }
}
