import timers, { setImmediate as microtasksDone } from 'node:timers/promises';

interface Event {
  readonly at: number;
  readonly act: () => unknown;
  /** Whether it is the program under test that runs, rather than the world around it. */
  readonly isProgram: boolean;
}

/** Simulated time and seeded chance, for a program that uses either `setTimeout`, `Date.now`, `performance.now` and `Math.random`. */
export class Clock {
  now = Date.parse('2027-01-01T00:00:00Z');
  /** How far the program's wall clock has been stepped. */
  wallStepMs = 0;
  /** The real CPU time that the program's own events have taken. */
  programCpuMs = 0;
  /** The latest first. */
  private readonly events: Event[] = [];

  constructor(private seed = 1) {}

  readonly random = (): number => {
    this.seed = (this.seed * 48_271) % 2_147_483_647;
    return this.seed / 2_147_483_647;
  };

  after(ms: number, act: () => unknown, { isProgram = false } = {}): void {
    const at = this.now + Math.ceil(ms);
    const index = this.events.findLastIndex((event) => event.at > at) + 1;
    this.events.splice(index, 0, { at, act, isProgram });
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, resolve));
  }

  /** Runs `program`, and everything that it sets off, until nothing is left to happen. */
  async run<T>(program: () => Promise<T>): Promise<T> {
    const real = { setTimeout, sleep: timers.setTimeout, now: Date.now, steady: performance.now, random: Math.random };
    globalThis.setTimeout = ((act, ms) => this.after(ms, act, { isProgram: true })) as never;
    timers.setTimeout = ((ms) => new Promise((resolve) => setTimeout(resolve, ms))) as never;
    Date.now = () => this.now + this.wallStepMs;
    performance.now = () => this.now;
    Math.random = this.random;
    let ending: PromiseSettledResult<T>;
    const start = async () => ([ending] = await Promise.allSettled([program()]));
    try {
      this.after(0, start, { isProgram: true });
      while (this.events.length > 0) await this.step(this.events.pop());
    } finally {
      globalThis.setTimeout = real.setTimeout;
      timers.setTimeout = real.sleep;
      Date.now = real.now;
      performance.now = real.steady;
      Math.random = real.random;
    }
    if (!ending) throw new Error('the program waits for something that will never happen');
    if (ending.status === 'rejected') throw ending.reason;
    return ending.value;
  }

  private async step({ at, act, isProgram }: Event): Promise<void> {
    this.now = at;
    const before = isProgram && process.cpuUsage();
    act();
    await microtasksDone();
    if (!before) return;
    const { user, system } = process.cpuUsage(before);
    this.programCpuMs += (user + system) / 1000;
  }
}
