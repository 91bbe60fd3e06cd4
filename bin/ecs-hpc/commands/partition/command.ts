import type { Command } from 'commander';
import type { PartitionRequest } from '../../../../lib/model/features/partitions/verbs';
import { PARTITION_ASSIGN, PARTITION_RELEASE } from '../../../../lib/model/features/partitions/verbs';
import { formatTime, InputError } from '../../../../lib/model/quantities';
import { parseRequest } from '../../../../lib/model/verbs/requests';
import { DURATION } from '../../../../lib/model/verbs/values';
import { Account } from '../../aws/account';
import { findFleetToChange } from '../../fleet/select/find-fleet';
import { readRecords } from '../../aws/parameter-store';
import { runDocument } from '../../fleet/send/run-document';
import { Failure } from '../../output/failure';
import type { Target } from '../../fleet/select/targets';
import { changeReport } from '../../output/change-report';
import type { Terminal } from '../../output/terminal';
import { count } from '../../output/words';
import type { Report } from '../../output/report';
import { type Answer, type InstanceResult, resultOf } from '../../fleet/instance-result';
import { type CommonOptions, notEmpty, parseCount, parseSelection } from '../../fleet/select/selection';
import { assignmentResult, chooseInstances, mayHaveTaken, silentMembers, tooFew } from './choice';

interface PartitionOptions extends CommonOptions {
  readonly count?: number;
  readonly for?: string;
}

export function addPartitionCommands(program: Command, terminal: Terminal, done: (report: Report) => void): void {
  const partition = program
    .command('partition')
    .description('lend running instances to a partition, or take them back');
  const change = (action: PartitionRequest['action']) =>
    partition
      .command(action)
      .argument('<name>', "the partition's name")
      .action(async (name, _, command: Command) => {
        const options: PartitionOptions = command.optsWithGlobals();
        done(
          await changePartition(
            parseRequest(action === 'assign' ? PARTITION_ASSIGN : PARTITION_RELEASE, { ...options, name }),
            options,
            terminal,
          ),
        );
      });

  change('assign')
    .description("give the emptiest instances to the partition's jobs, and keep them from scale-in")
    .option('--count <number>', 'how many instances it is to have in all (default: those of --instance)', parseCount)
    .option('--for <duration>', 'end the loan after this long, such as 30h', notEmpty);
  change('release').description("give the partition's instances back to shared jobs");
}

/** One run's requests, all with one issue time. */
class Sender {
  readonly issuedAt = Date.now();

  constructor(
    private readonly account: Account,
    readonly request: PartitionRequest,
    private readonly terminal: Terminal,
  ) {}

  status(targets: readonly Target[]): Promise<Answer[]> {
    return runDocument(this.account, targets, {
      verb: 'status',
      onProgress: this.terminal.counter('Asking the nodes'),
    });
  }

  send(action: PartitionRequest['action'], targets: readonly Target[]): Promise<Answer[]> {
    const { name, forMs, dryRun } = this.request;
    return runDocument(this.account, targets, {
      verb: `partition-${action}`,
      parameters: {
        Name: name,
        For: action === 'assign' && forMs !== undefined && DURATION.spell(forMs),
        IssuedAt: formatTime(this.issuedAt),
        DryRun: dryRun,
      },
      onProgress: this.terminal.counter(`Asking to ${action} partition "${name}"`),
    });
  }
}

async function changePartition(request: PartitionRequest, options: PartitionOptions, terminal: Terminal) {
  const { action, name, dryRun } = request;
  if (action === 'assign' && options.count === undefined && options.instance === undefined) {
    throw new InputError('give --count N to lend the emptiest instances, or --instance ID to choose them');
  }
  terminal.progress('Finding instances');
  const account = await lendingAccount(options);
  const fleet = await findFleetToChange(account);
  const sender = new Sender(account, request, terminal);
  // A release goes to every node, so that an assignment still on its way cannot undo it.
  const { results, shortfall } =
    options.count === undefined
      ? { results: (await sender.send(action, fleet.targets)).map(resultOf), shortfall: undefined }
      : await assignEmptiest(sender, fleet.targets, options.count);

  const { cluster } = account.selection;
  const run = { command: `partition-${action}` as const, cluster, name, issuedAt: sender.issuedAt, dryRun };
  const report = changeReport(run, fleet.strays, results, terminal.style);
  if (!shortfall) return report;
  return {
    ...report,
    json: { ...report.json, code: shortfall.code, message: shortfall.message },
    complaint: shortfall.message,
  };
}

/** Without a selection, the one capacity that lends is meant. */
async function lendingAccount(options: PartitionOptions): Promise<Account> {
  const selection = parseSelection(options);
  const account = new Account(selection, 'grantOperate');
  if (selection.instanceIds) return account;
  const lending = (await readRecords(account)).filter(({ documents }) => documents['partition-assign']);
  const names = lending.map(({ capacity }) => capacity).sort();
  if (names.length > 1)
    throw new InputError(`several capacities lend instances; give --capacity, one of: ${names.join(', ')}`);
  if (names.length === 1)
    return selection.capacity ? account : new Account({ ...selection, capacity: names[0] }, 'grantOperate');
  const subject = selection.capacity
    ? `capacity "${selection.capacity}" lends no`
    : `no capacity of cluster "${selection.cluster}" lends`;
  throw new Failure(
    'not-lending',
    `${subject} instances; set lendToPartitions in the stack, and replace the instances`,
  );
}

/** A node that another assignment reached first refuses, and the next emptiest is asked in its place. */
async function assignEmptiest(sender: Sender, targets: readonly Target[], wanted: number) {
  const { name } = sender.request;
  const statuses = await sender.status(targets);
  const choice = chooseInstances(name, statuses);
  if (choice.queue.length < wanted) throw tooFew(name, wanted, choice);

  const queue = [...choice.queue];
  const answers: Answer[] = [];
  const missing = () => wanted - answers.filter((answer) => mayHaveTaken(name, answer)).length;
  while (missing() > 0 && queue.length > 0) answers.push(...(await sender.send('assign', queue.splice(0, missing()))));

  const surplus = queue.filter((target) => choice.members.includes(target));
  const results: InstanceResult[] = [
    ...answers.map((answer) => assignmentResult(name, answer, missing() === 0)),
    ...(await sender.send('release', surplus)).map(resultOf),
    ...silentMembers(name, statuses),
  ];
  const message =
    `partition "${name}" got ${wanted - missing()} of ${count(wanted, 'instance')}, since the others refused; ` +
    'it keeps those until you release them';
  return { results, shortfall: missing() > 0 ? new Failure('too-few-instances', message) : undefined };
}
