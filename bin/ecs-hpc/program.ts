import { Command, CommanderError, Option } from 'commander';
import { InputError } from '../../lib/model/quantities';
import { version } from '../../package.json';
import { release } from './commands/release/command';
import { reserve } from './commands/reserve/command';
import { retire } from './commands/retire/command';
import { status } from './commands/status/command';
import { upgrade } from './commands/upgrade/command';
import { addDoctorCommand } from './commands/doctor/command';
import { commonOptionsOf, refuseIgnoredFlags } from './commands/ignored-flags';
import { addRunCommand } from './commands/run/command';
import type { Terminal } from './output/terminal';
import { addPartitionCommands } from './commands/partition/command';
import { addPoolCommands } from './commands/pool/command';
import type { Report } from './output/report';
import { collect, joinInstanceIds, notEmpty, ownArguments } from './fleet/select/selection';
import { addSizeCommands } from './commands/size/command';

const EPILOGUE = `
Examples:
  ecs-hpc status --cluster batch
  ecs-hpc reserve cache --memory 25GiB --for 6h --capacity gpu
  ecs-hpc release cache --instance i-0123456789abcdef0

Exit status:
  0 done everywhere, 1 refused or failed somewhere, 2 bad usage,
  3 accepted but still waiting somewhere`;

function defineProgram(args: readonly string[], terminal: Terminal, done: (report: Report) => void): Command {
  const program = new Command('ecs-hpc')
    .description('Inspect and change the running instances of cdk-ecs-hpc capacities.')
    .version(version)
    .addOption(new Option('--cluster <name>', "the ECS cluster's name or ARN").env('ECS_HPC_CLUSTER'))
    .option('--capacity <name>', 'every instance of this capacity')
    .option('--instance <ids>', 'these instances (ids parted by spaces or commas)', collect)
    .option('--dry-run', 'ask the nodes what they would do, and change nothing')
    .option('--max-concurrency <limit>', 'how many instances may work on it at once, such as 20 or 5% (default: 500)')
    .option('--max-errors <limit>', 'send a change to no more instances once more than this many refused or failed')
    .option('--json', 'print one JSON object')
    .option('--profile <name>', 'the AWS profile', notEmpty)
    .option('--region <region>', 'the AWS region')
    .addHelpText('after', EPILOGUE)
    .configureHelp({ showGlobalOptions: true, visibleGlobalOptions: commonOptionsOf })
    .configureOutput({ outputError: () => {} })
    .exitOverride();

  program
    .command('status')
    .description("show ECS's figures for each instance beside the node's own report")
    .option('--nodes', 'ask every node (default: only if there are at most 50)')
    .option('--no-nodes', "ask no node, and show only ECS's figures and attributes")
    .option('--cpus', "also draw each instance's cores, and who holds them")
    .action(async (_, command: Command) => done(await status(command.optsWithGlobals(), terminal)));

  program
    .command('reserve')
    .description('hold memory or CPU on running instances, or resize what a name holds')
    .argument('<name>', 'what to call the reservation')
    .option('--memory <size>', 'the whole amount to hold, such as 25GiB', notEmpty)
    .option('--cpu <amount>', 'the whole amount to hold, such as 2vcpu or 2048', notEmpty)
    .option('--for <duration>', 'end it after this long, such as 6h', notEmpty)
    .option('--until-idle', 'end it once the instance has no tasks')
    .option('--wait', 'stay until it is held everywhere')
    .option('--now', 'on each instance, hold all of it at once or change nothing')
    .action(async (name, _, command: Command) => done(await reserve(name, command.optsWithGlobals(), terminal)));

  program
    .command('release')
    .description('give a live reservation back to the scheduler')
    .argument('<name>', "the reservation's name")
    .action(async (name, _, command: Command) => done(await release(name, command.optsWithGlobals(), terminal)));

  addPoolCommands(program, terminal, done);
  addPartitionCommands(program, terminal, done);
  addRunCommand(program, terminal, done, args.slice(ownArguments(args).length + 1).length);
  addSizeCommands(program, terminal, done);

  program
    .command('retire')
    .description('drain instances, let their tasks end, and terminate them')
    .option('--outdated', 'only instances launched by an older deploy; implies --replace')
    .option('--deadline <duration>', "how long tasks may run on (default: the stack's drain timeout)", notEmpty)
    .option('--replace', 'launch others in their place; without it the group shrinks')
    .option('-y, --yes', 'do not ask first')
    .action(async (_, command: Command) => done(await retire(command.optsWithGlobals(), terminal)));

  program
    .command('upgrade')
    .description("move running nodes to the stack's agent, one first and then in batches")
    .action(async (_, command: Command) => done(await upgrade(command.optsWithGlobals(), terminal)));

  addDoctorCommand(program, terminal, done);

  refuseIgnoredFlags(program);
  return program;
}

/** Runs one command line. There is no report when it asked for help or the version. */
export async function runProgram(args: readonly string[], terminal: Terminal): Promise<Report | undefined> {
  let report: Report | undefined;
  const program = defineProgram(args, terminal, (result) => {
    report = result;
  });
  try {
    await program.parseAsync(joinInstanceIds(args), { from: 'user' });
    return report;
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode === 0) return undefined;
    const problem =
      error.code === 'commander.help'
        ? 'give a command, such as status'
        : error.message.replace(/^error: |\.$/g, '').replaceAll('\n', ' ');
    throw new InputError(`${problem}; see \`ecs-hpc --help\``);
  }
}
