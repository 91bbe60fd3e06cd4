import { randomBytes } from 'node:crypto';
import type { Command } from 'commander';
import { checkName } from '../../../../lib/model/names';
import { InputError, parseDuration, quote } from '../../../../lib/model/quantities';
import { Account } from '../../aws/account';
import { findInstances } from '../../aws/container-instances';
import { backOff } from '../../aws/rate-limits';
import { type CommonOptions, parseSelection } from '../../fleet/select/selection';
import { asFailure, type Failure } from '../../output/failure';
import type { Report } from '../../output/report';
import type { Terminal } from '../../output/terminal';
import { count } from '../../output/words';
import { collect, notEmpty, ownArguments, parseCount } from '../arguments';
import type { Cli } from '../cli';
import { readJob } from './job-record';
import { planRun, type RunPlan, readChanges, type TypedOverrides } from './plan';
import { cutShortReport, type Run, runReport } from './run-report';
import { isUnplaced, type TrackedTask, taskResult, whyWaiting } from './task-result';
import { refreshTasks, startTasks } from './tasks';

/** A task that has an instance to go to is placed well within this. */
const EXPLAIN_AFTER_MS = 5000;
const EXPLAIN_EVERY_MS = 60_000;
/** A wait of hours should outlast a laptop's dropped connection. */
const UNREACHABLE_PATIENCE_MS = 10 * 60_000;

interface RunOptions extends CommonOptions, TypedOverrides {
  readonly count?: number;
  readonly wait?: boolean;
  readonly timeout?: string;
}

export function addRunCommand(program: Command, { args, terminal, done }: Cli): void {
  const wordsAfterDashes = args.slice(ownArguments(args).length + 1).length;
  program
    .command('run')
    .description('start tasks of a job profile')
    .argument('<job>', "the profile's jobName")
    .argument('[command...]', "after --, a command in place of the profile's")
    .option('--count <number>', 'how many tasks to start (default: 1)', parseCount)
    .option('--memory <size>', 'the memory to set aside for each, such as 64GiB', notEmpty)
    .option('--memory-limit <size>', 'the memory at which each is killed', notEmpty)
    .option('--cpu <amount>', 'the CPU to set aside for each, such as 2vcpu or 2048', notEmpty)
    .option('--env <name=value>', 'an environment variable; may be repeated', collect)
    .option('--wait', "stay until all have ended, and exit with the job's exit code")
    .option('--timeout <duration>', 'stop waiting after this long, such as 2h; the tasks carry on', notEmpty)
    .action(async (job: string, words: string[], _, command: Command) => {
      // Otherwise a slip such as `run score 5` would start the job with the command "5".
      if (words.length > wordsAfterDashes) {
        throw new InputError(`${quote(words[0] ?? '')} is not an option; put a command for the job after --`);
      }
      done(await run(job, words, command.optsWithGlobals(), terminal));
    });
}

async function run(name: string, words: string[], options: RunOptions, terminal: Terminal): Promise<Report> {
  checkName('job', name);
  const changes = readChanges(options, words);
  const timeoutMs = options.timeout === undefined ? Number.POSITIVE_INFINITY : parseDuration(options.timeout);
  const account = new Account(parseSelection(options), 'grantRun');

  terminal.progress(`Finding job "${name}"`);
  const job = await readJob(account, name);
  if (options.capacity !== undefined && options.capacity !== job.capacity) {
    throw new InputError(`job "${name}" runs on capacity "${job.capacity}", as its profile says; leave --capacity out`);
  }
  const plan = planRun(job, changes);
  const asked = { selection: account.selection, plan, count: options.count ?? 1 };
  if (options.dryRun) return runReport({ ...asked, dryRun: true, tasks: [] }, terminal.style);

  const startedBy = `ecs-hpc-run-${randomBytes(8).toString('hex')}`;
  const note = (tracked: readonly TrackedTask[], rest: Pick<Run, 'unanswered' | 'waited' | 'failure'>) => {
    terminal.reportSoFar = (cause) => {
      const tasks = tracked.map((each) => taskResult(each, plan));
      return cutShortReport({ ...asked, startedBy, tasks, ...rest }, cause, terminal.style);
    };
  };
  const launch = await startTasks(account, plan, {
    startedBy,
    count: asked.count,
    isHalted: () => terminal.isCutShort,
    onProgress(started, unanswered) {
      note(
        started.map((task) => ({ task })),
        { unanswered },
      );
      terminal.progress(`Starting "${name}": ${started.length} of ${asked.count}`);
    },
  });
  const first = launch.tasks.map((task): TrackedTask => ({ task }));
  const waited = options.wait && first.length > 0;
  if (waited)
    terminal.tell(`Waiting for ${count(first.length, 'task')}, started by ${startedBy}. Ctrl-C leaves them running.`);
  const onUpdate = (tracked: readonly TrackedTask[]) => note(tracked, { waited, failure: launch.failure });
  onUpdate(first);
  const watch: Watch = waited
    ? await untilOver(account, plan, first, { timeoutMs, terminal, onUpdate })
    : { tracked: first };

  const tasks = watch.tracked.map((each) => taskResult(each, plan));
  const failure = launch.failure ?? watch.failure;
  return runReport({ ...asked, startedBy, tasks, waited, failure, holdUp: watch.holdUp }, terminal.style);
}

interface Waiting {
  readonly timeoutMs: number;
  readonly terminal: Terminal;
  onUpdate(tracked: readonly TrackedTask[]): void;
}

interface Watch {
  readonly tracked: readonly TrackedTask[];
  readonly failure?: Failure;
  readonly holdUp?: string;
}

async function untilOver(
  account: Account,
  plan: RunPlan,
  first: readonly TrackedTask[],
  { timeoutMs, terminal, onUpdate }: Waiting,
): Promise<Watch> {
  const pause = backOff(250, 10_000);
  const giveUpAt = performance.now() + timeoutMs;
  let [tracked, heardAt, explainAt] = [first, performance.now(), performance.now() + EXPLAIN_AFTER_MS];
  let told: string | undefined;
  for (;;) {
    await pause();
    try {
      tracked = await refreshTasks(account, tracked);
      heardAt = performance.now();
      onUpdate(tracked);
    } catch (error) {
      const failure = asFailure(error);
      const passes =
        (failure.isRetryable || failure.code === 'throttled') && performance.now() - heardAt < UNREACHABLE_PATIENCE_MS;
      if (!passes) return { tracked, failure };
    }
    const left = tracked.filter(({ isOver }) => !isOver).length;
    if (left === 0) return { tracked };
    if (performance.now() >= giveUpAt) return { tracked, holdUp: await explainHoldUp(account, plan, tracked) };
    if (performance.now() >= explainAt) {
      explainAt = performance.now() + EXPLAIN_EVERY_MS;
      const holdUp = await explainHoldUp(account, plan, tracked);
      if (holdUp && holdUp !== told) terminal.tell(holdUp);
      told = holdUp;
    }
    terminal.progress(`Waiting for "${plan.job.job}": ${first.length - left} of ${first.length} ended`);
  }
}

async function explainHoldUp(
  account: Account,
  plan: RunPlan,
  tracked: readonly TrackedTask[],
): Promise<string | undefined> {
  const { length } = tracked.filter(isUnplaced);
  if (length === 0) return undefined;
  const why = await findInstances(account, { ...account.selection, capacity: plan.job.capacity }).then(
    (instances) => whyWaiting(plan, instances),
    (error) => `why is unknown, since ${asFailure(error).message}`,
  );
  return `${count(length, 'task')} cannot be placed yet: ${why}.`;
}
