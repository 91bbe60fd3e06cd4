import * as path from 'node:path';
import { Worker } from 'node:worker_threads';
import { sum } from '../../../../lib/model/quantities';
import { describeError } from '../../../platform/errors';
import type { Jobs, Order, Result } from './worker';

/** A thread is asked for a sign of life this many times before it counts as hung. */
const PINGS = 12;
/** Started before it is known how much there is to load. */
const EARLY_THREADS = 2;

export interface ThreadOptions {
  /** @default the bundled worker */
  readonly script?: string;
  /** How long a thread may be silent. @default one minute */
  readonly patienceMs?: number;
}

interface Thread {
  readonly worker: Worker;
  readonly pending: Map<number, (result: Result) => void>;
  readonly received: Float64Array;
  unansweredPings: number;
  /** Why it takes no more jobs. */
  failure?: Error;
}

/** Runs jobs on the least busy of up to `limit` worker threads, which are started as they are needed. */
export class Threads {
  private readonly threads: Thread[] = [];
  private nextId = 0;

  constructor(
    readonly limit: number,
    private readonly options: ThreadOptions = {},
  ) {}

  /** By all downloads so far, finished or not. */
  get receivedBytes(): number {
    return sum(this.threads.map(({ received }) => received[0] ?? 0));
  }

  /** Has the first threads get ready for downloads. Should one fail, its first job says so. */
  warmUp(): void {
    while (this.threads.length < Math.min(this.limit, EARLY_THREADS))
      this.send(this.start(), 'prepare').catch(() => undefined);
  }

  run<Name extends keyof Jobs>(name: Name, input: Parameters<Jobs[Name]>[0]): ReturnType<Jobs[Name]> {
    return this.send(this.choose(), name, input) as ReturnType<Jobs[Name]>;
  }

  private send({ worker, pending, failure }: Thread, name: keyof Jobs, input?: unknown): Promise<unknown> {
    if (failure) return Promise.reject(failure);
    const id = this.nextId++;
    worker.postMessage({ id, name, input } satisfies Order);
    return new Promise((resolve, reject) => {
      pending.set(id, ({ output, error }) => (error ? reject(error) : resolve(output)));
    });
  }

  private choose(): Thread {
    const [idlest] = this.threads.toSorted((a, b) => a.pending.size - b.pending.size);
    return idlest && (idlest.pending.size === 0 || this.threads.length >= this.limit) ? idlest : this.start();
  }

  private start(): Thread {
    // A thread keeps next to nothing, and V8's default would let its garbage grow to tens of megabytes.
    const resourceLimits = { maxYoungGenerationSizeMb: 1, maxOldGenerationSizeMb: 32 };
    const received = new Float64Array(new SharedArrayBuffer(Float64Array.BYTES_PER_ELEMENT));
    const script = this.options.script ?? path.join(__dirname, 's3-loader-worker.js');
    const worker = new Worker(script, { resourceLimits, workerData: received });
    const thread: Thread = { worker, pending: new Map(), received, unansweredPings: 0 };
    worker.on('message', (result: Result) => {
      thread.unansweredPings = 0;
      thread.pending.get(result.id)?.(result);
      thread.pending.delete(result.id);
    });
    this.watch(thread);
    this.threads.push(thread);
    return thread;
  }

  /** Fails the jobs of a thread that dies or hangs. A download's own deadline is a timer of that same thread. */
  private watch(thread: Thread): void {
    const { worker, pending } = thread;
    const { patienceMs = 60_000 } = this.options;
    const fail = (what: string) => {
      clearInterval(pinger);
      thread.failure ??= new Error(`a thread of the loader ${what}`);
      for (const [id, settle] of pending) settle({ id, error: thread.failure });
      pending.clear();
      void worker.terminate();
    };
    // Pings are counted, and not time, so that a pause of the whole process is not held against a thread.
    const pinger = setInterval(() => {
      if (thread.unansweredPings++ >= PINGS) fail(`has not answered for ${patienceMs / 1000}s`);
      else this.send(thread, 'ping').catch(() => undefined);
    }, patienceMs / PINGS).unref();
    worker.on('error', (error) => fail(`died: ${describeError(error)}`));
    worker.on('exit', (code) => fail(`exited with ${code}`));
  }
}
