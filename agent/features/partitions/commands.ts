import type { Command } from 'commander';
import { type PartitionRequest, partitionRequest } from '../../../lib/model/features/partitions/partitions';

/** The verbs that the partition documents call. */
export function addPartitionCommands(program: Command, send: (request: PartitionRequest) => Promise<void>): void {
  const partition = program.command('partition').description('lend this node to a partition, or take it back');
  const change = (action: PartitionRequest['action']) =>
    partition
      .command(action)
      .argument('<name>', "the partition's name")
      .option('--issued-at <time>', 'when the change was decided; the newest for a name wins (default: now)')
      .option('--dry-run', 'check the change, but do not make it')
      .action((name, options) => send(partitionRequest(action, name, options)));

  change('assign')
    .description("take only the partition's jobs from now on, and stay out of scale-in")
    .option('--for <duration>', 'end the loan after this long, such as 30h');
  change('release').description('take shared jobs again');
}
