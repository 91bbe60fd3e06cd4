import type { Started } from './processes';

/** The unit's `RestartPreventExitStatus`. */
const DO_NOT_RESTART = 78;
const RESTART_DELAY_MS = 250;
const STOP_TIMEOUT_MS = 10_000;

/** Does for the agent's daemon what systemd does. */
export class Daemon {
  /** Everything that it has written, over all its runs. */
  log = '';
  /** How the last run ended. */
  exitCode?: number;
  private current?: Started;
  private wanted = false;
  private restart?: NodeJS.Timeout;

  constructor(private readonly spawn: () => Started) {}

  get pid(): number | undefined {
    return this.current?.child.pid;
  }

  /** It has ended, and is not restarted. */
  get hasFailed(): boolean {
    return !this.current && this.exitCode === DO_NOT_RESTART;
  }

  /** Returns once the process exists, which is before it listens. */
  start(): void {
    this.wanted = true;
    clearTimeout(this.restart);
    if (this.current) return;
    const started = this.spawn();
    this.current = started;
    for (const stream of [started.child.stdout, started.child.stderr]) {
      stream.on('data', (text) => {
        this.log += text;
      });
    }
    started.ended.then(({ code }) => {
      this.current = undefined;
      this.exitCode = code;
      if (this.wanted && code !== DO_NOT_RESTART) this.restart = setTimeout(() => this.start(), RESTART_DELAY_MS);
    });
  }

  /** It stays down until `start`. */
  async stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<void> {
    this.wanted = false;
    clearTimeout(this.restart);
    const { child, ended } = this.current ?? {};
    child?.kill(signal);
    const timer = setTimeout(() => child.kill('SIGKILL'), STOP_TIMEOUT_MS);
    await ended;
    clearTimeout(timer);
  }

  /** It stays down until `start`. To see a crash and a restart, send a signal to `pid` instead. */
  kill(): Promise<void> {
    return this.stop('SIGKILL');
  }
}
