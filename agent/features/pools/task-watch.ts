import type { Problem } from '../../../lib/model/protocol';
import type { NodeContext } from '../../core/node/ports';
import { Retrier } from '../../platform/retrier';
import type { Manifest } from './manifest';
import type { PoolStorage } from './ports';

const CHECK_EVERY_MS = 5000;

/** Finds out whether tasks use versions that are still mounted. */
export class TaskWatch {
  /** By version id. One that has not been looked at is absent. */
  inUse: ReadonlyMap<string, boolean> = new Map();
  private readonly looking: Retrier;
  private nextCheckAt = 0;

  constructor(
    private readonly context: Pick<NodeContext, 'log' | 'now' | 'random'>,
    private readonly storage: PoolStorage,
    private readonly wake: () => void,
  ) {
    this.looking = new Retrier(context, 'find the tasks that use a pool');
  }

  get problems(): Problem[] {
    return this.looking.problems;
  }

  /** Returns at once, and wakes the loop if what it finds is news. */
  look(versions: readonly Manifest[]): void {
    const { now } = this.context;
    if (versions.length === 0) {
      this.inUse = new Map();
      this.looking.reset();
    }
    if (versions.length === 0 || now() < this.nextCheckAt) return;
    this.nextCheckAt = Number.POSITIVE_INFINITY;
    void this.looking
      .attempt(async () => this.takeIn(await this.storage.countTasks(versions)))
      .then((hasLooked) => {
        if (!hasLooked) this.inUse = new Map();
        this.nextCheckAt = now() + CHECK_EVERY_MS;
      });
  }

  private takeIn(tasks: ReadonlyMap<string, number>): void {
    const before = this.inUse;
    this.inUse = new Map([...tasks].map(([id, count]) => [id, count > 0]));
    if ([...this.inUse].some(([id, isUsed]) => before.get(id) !== isUsed)) this.wake();
  }
}
