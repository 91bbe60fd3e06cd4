import { formatTime } from '../../lib/model/quantities';
import { describeError } from './errors';

export interface Log {
  info(message: string, fields?: object): void;
  warn(message: string, fields?: object): void;
  /** Tries once to ship what is queued. */
  flush(): Promise<void>;
}

export interface LogEvent {
  readonly timestamp: number;
  readonly message: string;
}

const BATCH_DELAY_MS = 2000;
const LONGEST_DELAY_MS = 5 * 60_000;
const MAX_QUEUED = 2000;
/** With the next two, a batch stays under PutLogEvents' 1 MB even at three bytes a character. */
const MAX_MESSAGE_LENGTH = 3000;
const EVENTS_PER_BATCH = 100;
/** PutLogEvents refuses a batch that spans more than a day. */
const MAX_AGE_MS = 23 * 3_600_000;

/** JSON lines for the journal, and for the log group in batches. A silent node makes no calls. */
export class ShippedLog implements Log {
  /** Stamped only when they are sent, so that a step of the wall clock cannot make them too old to send. */
  private queue: { readonly queuedAt: number; readonly message: string }[] = [];
  private timer?: NodeJS.Timeout;
  private delayMs = BATCH_DELAY_MS;
  private shipping = Promise.resolve();

  constructor(
    private readonly print: (line: string) => void,
    private readonly ship: (events: readonly LogEvent[]) => Promise<void>,
  ) {}

  info(message: string, fields?: object): void {
    this.enqueue(this.write('info', message, fields));
  }

  warn(message: string, fields?: object): void {
    this.enqueue(this.write('warn', message, fields));
  }

  /** Ships a line that the journal already has. When the queue is full the oldest go; the journal keeps them. */
  enqueue(line: string): void {
    this.queue.push({ queuedAt: performance.now(), message: line.slice(0, MAX_MESSAGE_LENGTH) });
    if (this.queue.length > MAX_QUEUED) this.queue.shift();
    this.schedule();
  }

  flush(): Promise<void> {
    this.shipping = this.shipping.then(() => this.shipQueue());
    return this.shipping;
  }

  get isShipped(): boolean {
    return this.queue.length === 0;
  }

  private write(level: string, message: string, fields?: object): string {
    const line = JSON.stringify({ time: formatTime(Date.now()), level, message, ...fields });
    this.print(line);
    return line;
  }

  private schedule(): void {
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      void this.flush();
    }, this.delayMs);
  }

  private async shipQueue(): Promise<void> {
    this.queue = this.queue.filter(({ queuedAt }) => performance.now() - queuedAt < MAX_AGE_MS);
    try {
      while (this.queue.length > 0) {
        const batch = new Set(this.queue.slice(0, EVENTS_PER_BATCH));
        const origin = Date.now() - performance.now();
        await this.ship(
          [...batch].map(({ queuedAt, message }) => ({ timestamp: Math.round(origin + queuedAt), message })),
        );
        this.queue = this.queue.filter((event) => !batch.has(event));
      }
      this.delayMs = BATCH_DELAY_MS;
    } catch (error) {
      if (this.delayMs === BATCH_DELAY_MS) this.write('warn', `cannot ship logs: ${describeError(error)}`);
      this.delayMs = Math.min(this.delayMs * 2, LONGEST_DELAY_MS);
      this.schedule();
    }
  }
}
