import { EventEmitter, once } from 'node:events';

/** The ECS agent takes a moment to catch up with whatever woke the loop, so pauses start short and double. */
const FIRST_PAUSE_MS = 1;

/** Runs passes one at a time: at once when woken, then ever more rarely while nothing changes. */
export class Loop {
  private readonly events = new EventEmitter().setMaxListeners(0);
  private woken = false;
  private pauseMs = FIRST_PAUSE_MS;
  private passStartedAt?: number;
  private endPause?: () => void;

  /**
   * @param pass says whether it changed anything
   * @param longestPauseMs how long the loop may sleep at present
   */
  constructor(
    private readonly pass: () => Promise<boolean>,
    private readonly longestPauseMs: () => number,
  ) {}

  /** How long the pass in progress has run; 0 between passes. */
  get passAgeMs(): number {
    return this.passStartedAt === undefined ? 0 : Math.round(performance.now() - this.passStartedAt);
  }

  /** Ends only by throwing. A pass handles the failures it expects, so any other is best met by a restart. */
  async run(): Promise<never> {
    for (;;) {
      this.woken = false;
      this.passStartedAt = performance.now();
      const changed = await this.pass();
      this.passStartedAt = undefined;
      this.events.emit('passed');
      if (changed) this.pauseMs = FIRST_PAUSE_MS;
      if (!this.woken) await this.pause();
    }
  }

  /** @param thenPauseMs the first pause after the pass */
  wake(thenPauseMs = FIRST_PAUSE_MS): void {
    this.woken = true;
    this.pauseMs = Math.min(this.pauseMs, thenPauseMs);
    this.endPause?.();
  }

  /** Resolves when the pass in progress, or else the next, has ended. */
  async passEnded(): Promise<void> {
    await once(this.events, 'passed');
  }

  private async pause(): Promise<void> {
    const ms = Math.min(this.pauseMs, this.longestPauseMs());
    this.pauseMs = Math.max(ms, FIRST_PAUSE_MS) * 2;
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      this.endPause = resolve;
      timer = setTimeout(resolve, ms);
    });
    clearTimeout(timer);
  }
}
