import { describeError } from '../../platform/errors';
import type { State } from './state';

/** The state in memory and its copy on disk. Writes are synchronous, so a request never sees half a change. */
export class Store {
  /** Why the last write failed, until one succeeds. */
  writeError?: string;
  private current: State;

  constructor(
    private saved: State,
    private readonly write: (state: State) => void,
  ) {
    this.current = saved;
  }

  get state(): State {
    return this.current;
  }

  /** For decisions: takes effect only once it is on disk, and throws if it cannot be. */
  commit(next: State): void {
    if (next === this.saved) return;
    try {
      this.write(next);
    } catch (error) {
      this.writeError = describeError(error);
      throw error;
    }
    this.saved = next;
    this.current = next;
    this.writeError = undefined;
  }

  /** For facts, which hold whether or not the disk has room. The next commit or flush writes them. */
  remember(next: State): void {
    this.current = next;
  }

  /** Writes what was remembered, and says whether the disk is up to date and writable. */
  flush(): boolean {
    try {
      this.commit(this.writeError === undefined ? this.current : { ...this.current });
      return true;
    } catch {
      return false;
    }
  }
}
