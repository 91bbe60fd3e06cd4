/** Work that yields whenever it has to wait. Until it does, it runs synchronously. */
export type Steps<T = void> = Generator<void, T, void>;

/** The names that a resource refers to (user guide, "DependsOn attribute"). Parameters are among them. */
export function referencesOf({ Properties = {}, DependsOn = [] }): string[] {
  const within = (value): string[] => {
    if (value === null || typeof value !== 'object') return [];
    const [text] = [value['Fn::Sub'] ?? ''].flat();
    const names = [value.Ref, [value['Fn::GetAtt']].flat()[0], ...(text.match(/(?<=\$\{)[^}!]+/g) ?? [])];
    return [
      ...names.filter((name) => typeof name === 'string').map((name) => name.split('.')[0]),
      ...Object.values(value).flatMap(within),
    ];
  };
  return [...[DependsOn].flat(), ...within(Properties)];
}

export interface Job {
  readonly after: (other: Job) => boolean;
  readonly id: string;
  start(): Steps;
}

/**
 * Starts each job once those that it comes after have succeeded, so that unrelated jobs overlap. Returns the failures.
 * With `cancel`, the first failure ends the jobs in progress, and no more start.
 */
export function* inOrder(jobs: Job[], { cancel = false } = {}): Steps<Error[]> {
  const blockers = new Map(jobs.map((job) => [job, jobs.filter((other) => other !== job && job.after(other))]));
  const [waiting, running, done] = [new Set(jobs), new Map<Job, Steps>(), new Set<Job>()];
  const failures: Error[] = [];
  const advance = (job: Job, step: () => IteratorResult<void>) => {
    try {
      if (!step().done) return;
      done.add(job);
    } catch (error) {
      failures.push(error);
    }
    running.delete(job);
  };

  for (;;) {
    const before = done.size;
    for (const job of jobs) {
      if (cancel && failures.length > 0) break;
      if (blockers.get(job).every((it) => done.has(it)) && waiting.delete(job)) running.set(job, job.start());
      if (running.has(job)) advance(job, () => running.get(job).next());
    }
    if (cancel && failures.length > 0) {
      for (const [job, steps] of running) advance(job, () => steps.throw(new Error('cancelled')));
      return failures.slice(0, 1);
    }
    if (done.size > before) continue;
    if (running.size === 0) break;
    yield;
  }
  if (failures.length > 0 || waiting.size === 0) return failures;
  return [new Error(`circular dependency between ${[...waiting].map(({ id }) => id).join(', ')}`)];
}
