import { memoryOf } from '../../../lib/model/features/pools/spec';
import type { Problem } from '../../../lib/model/protocol';
import type { NodeContext } from '../../core/node/ports';
import { Retrier } from '../../platform/retrier';
import type { Manifest } from './manifest';
import type { PoolStorage } from './ports';

/** A look reads a file of every container, and a job may keep an old version for days. */
const CHECK_EVERY_MS = 250;
/** The kernel frees the pages after the last user has left /proc, in about 160 ms for each GiB of small pages. */
const FREEING_MS_PER_MIB = 0.25;

/** Finds out when detached versions are really free. */
export class UserWatch {
  /** These two are by version id. */
  users: ReadonlyMap<string, number> = new Map();
  free: ReadonlySet<string> = new Set();
  private unusedSince = new Map<string, number>();
  private readonly looking: Retrier;
  private nextCheckAt = 0;

  constructor(
    private readonly context: Pick<NodeContext, 'log' | 'now' | 'random'>,
    private readonly storage: PoolStorage,
    private readonly wake: () => void,
  ) {
    this.looking = new Retrier(context, "find the pools' users");
  }

  get problems(): Problem[] {
    return this.looking.problems;
  }

  /** Returns at once, and wakes the loop if what it finds is news. */
  look(detached: readonly Manifest[]): void {
    const { now } = this.context;
    if (detached.length === 0 || now() < this.nextCheckAt) return;
    this.nextCheckAt = Number.POSITIVE_INFINITY;
    void this.looking
      .attempt(async () => this.takeIn(detached, await this.storage.countUsers(detached)))
      .then(() => {
        this.nextCheckAt = now() + CHECK_EVERY_MS;
      });
  }

  private takeIn(detached: readonly Manifest[], users: ReadonlyMap<string, number>): void {
    const now = this.context.now();
    const unused = detached.filter(({ id }) => !users.get(id));
    // One look can miss a container whose processes come and go, so a version that was served needs two.
    const free = unused.filter(({ id, served, definition }) => {
      const since = this.unusedSince.get(id);
      const mustWait = served || definition.ipcNamespace;
      return !mustWait || (since !== undefined && now - since >= memoryOf(definition) * FREEING_MS_PER_MIB);
    });
    const isNews = free.some(({ id }) => !this.free.has(id)) || [...users].some(([id, n]) => this.users.get(id) !== n);
    this.users = users;
    this.free = new Set(free.map(({ id }) => id));
    this.unusedSince = new Map(unused.map(({ id }) => [id, this.unusedSince.get(id) ?? now]));
    if (isNews) this.wake();
  }
}
