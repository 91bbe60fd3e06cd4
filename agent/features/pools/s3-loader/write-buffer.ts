import * as fs from 'node:fs';

/** Small enough to stay in a core's cache. */
const gathered = Buffer.allocUnsafeSlow(512 * 1024);
let holder: WriteBuffer | undefined;

/**
 * Gathers consecutive pieces of a file into one write. TLS hands over 16 KiB at a time, and a write for each costs more
 * than decrypting it. All of a thread's downloads share the memory, so one's piece pushes out another's.
 */
export class WriteBuffer {
  private position = 0;
  private length = 0;
  private failure?: unknown;

  constructor(private readonly fd: number) {}

  /** Throws if an earlier piece could not be written. */
  write(data: Buffer, position: number): void {
    for (let done = 0; done < data.length; ) {
      if (holder !== this || this.length === gathered.length || position + done !== this.position + this.length) {
        holder?.release();
        holder = this;
        this.position = position + done;
      }
      const count = Math.min(data.length - done, gathered.length - this.length);
      gathered.set(count === data.length ? data : data.subarray(done, done + count), this.length);
      this.length += count;
      done += count;
    }
    if (this.failure) throw this.failure;
  }

  /** Throws unless every piece is in the file. */
  flush(): void {
    this.release();
    if (this.failure) throw this.failure;
  }

  /** A failure is kept for the file that it belongs to. */
  private release(): void {
    try {
      for (let done = 0; done < this.length; ) {
        done += fs.writeSync(this.fd, gathered, done, this.length - done, this.position + done);
      }
    } catch (error) {
      this.failure ??= error;
    }
    this.length = 0;
    if (holder === this) holder = undefined;
  }
}
