import { type Changes, type ContainerInstance, State, type Task } from './state';

interface Entry {
  readonly at: number;
  readonly instances: ContainerInstance[];
  readonly tasks: Task[];
}

/** A second state, which gets each change late. It starts as a copy of the present. */
export class StaleView {
  private readonly state = new State();
  private readonly journal: Entry[] = [];

  constructor({ instances, tasks }: State) {
    this.record(Number.NEGATIVE_INFINITY, { instances: new Set(instances.values()), tasks: new Set(tasks.values()) });
  }

  record(at: number, { instances, tasks }: Changes): void {
    if (instances.size + tasks.size === 0) return;
    const copies = <T>(items: Set<T>) => Array.from(items, (item) => ({ ...item }));
    this.journal.push({ at, instances: copies(instances), tasks: copies(tasks) });
  }

  /** It never goes back: an earlier time than the last gives the same state again. */
  asOf(time: number): State {
    const firstUnseen = this.journal.findIndex(({ at }) => at > time);
    for (const { instances, tasks } of this.journal.splice(0, firstUnseen < 0 ? this.journal.length : firstUnseen)) {
      for (const instance of instances) this.state.putInstance(instance);
      for (const task of tasks) this.state.putTask(task);
    }
    return this.state;
  }
}
