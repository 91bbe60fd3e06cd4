#!/usr/bin/env node
import * as fs from 'node:fs';
import { Command, CommanderError } from 'commander';
import { ALL_VERBS } from '../lib/model/catalog';
import { NODE_PATHS } from '../lib/model/layout';
import { type CoreReply, EXIT_CODES } from '../lib/model/protocol';
import { InputError } from '../lib/model/quantities';
import { APPLY, UPGRADE } from '../lib/model/verbs/core';
import { ask } from './core/control/client';
import { addVerbCommand, requestOf } from './core/control/commands';
import { renderReply } from './core/control/render';
import { fitReply } from './core/control/reply-budget';
import { upgrade } from './core/upgrade/upgrade';
import { LOCAL_MODULES } from './modules';
import { readBuild } from './platform/build';
import { describeError, UnusableFileError } from './platform/errors';
import { writeAtomically } from './platform/files';
import { Host } from './platform/host';

/** `EX_CONFIG`. The unit does not restart a daemon that exits with it. */
const DO_NOT_RESTART = 78;

// Known before parsing, so that a usage error is JSON too.
const wantsJson = process.argv.includes('--json');

/** Synchronous, and without `process.stdout`, whose set-up would add to every Run Command. */
function print(reply: CoreReply, exitCode: number = EXIT_CODES[reply.outcome]): void {
  const toStderr = !wantsJson && reply.outcome === 'refused';
  const text = wantsJson ? JSON.stringify(fitReply(reply, LOCAL_MODULES)) : renderReply(reply, LOCAL_MODULES);
  fs.writeFileSync(toStderr ? 2 : 1, `${text}\n`);
  // Winding down by itself would take Node several milliseconds more.
  process.exit(exitCode);
}

function recordFailure(host: Host, cause: string): void {
  try {
    writeAtomically(host.path(NODE_PATHS.agentFailure), `${cause}\n`);
  } catch {
    // The journal has the cause. Throwing would change the exit status, by which systemd decides on a restart.
  }
}

async function runDaemon(host: Host): Promise<void> {
  try {
    await (await import('./daemon.js')).runDaemon(host);
  } catch (error) {
    const cause = describeError(error);
    console.error(cause);
    process.once('exit', () => recordFailure(host, cause));
    // The daemon's bundle has its own copy of the class.
    process.exit((error as UnusableFileError).code === UnusableFileError.CODE ? DO_NOT_RESTART : 1);
  }
}

const program = new Command('ecs-hpc-agent')
  .description('The node agent of cdk-ecs-hpc.')
  .version(readBuild().version)
  .option('--root <dir>', 'put every host path under this folder (default: $ECS_HPC_ROOT)')
  .option('--json', 'print one line of JSON')
  .configureHelp({ showGlobalOptions: true })
  .configureOutput({ outputError: () => undefined })
  .exitOverride();

const host = () => new Host(program.opts().root);

for (const verb of ALL_VERBS.filter((each) => each !== UPGRADE && each !== APPLY)) {
  const command = addVerbCommand(program, verb);
  command.action(async () => print(await ask(host(), requestOf(command, verb))));
}

addVerbCommand(program, UPGRADE)
  .description('move to another build of the agent, and back if it does not come up')
  .requiredOption('--source <s3-url>', "the build's archive")
  .requiredOption('--sha256 <hex>', "the archive's checksum")
  .requiredOption('--build <id>', 'the build that the archive holds')
  .action(async (options) => print(await upgrade(host(), options)));

const applyCommand: Command = addVerbCommand(program, APPLY)
  .description('take a later spec, and go back if the agent does not come up with it')
  .requiredOption('--spec <base64>', 'the spec, as the apply document has it')
  .action(async ({ spec }) => {
    const options = { ...requestOf(applyCommand, APPLY), spec };
    print(await (await import('./daemon.js')).runApply(host(), options));
  });

const runWithSpec = async (name: string) => (await import('./daemon.js')).runWithSpec(host(), name);
for (const module of LOCAL_MODULES) module.addCommands?.(program, { host, runWithSpec });

program
  .command('boot')
  .description('put standing things in place; systemd runs it before the ECS agent')
  .action(async () => {
    // Not a flag, which an earlier agent would refuse when a node goes back to it and reboots.
    const startsDaemon = process.env.ECS_HPC_START_AGENT === '1';
    await (await import('./daemon.js')).runBoot(host(), { startsDaemon });
    // A load that was given up may still be waiting, as for an image, and must not hold the boot.
    process.exit(0);
  });

// Started by `boot`.
program.command('background', { hidden: true }).action(async () => {
  await (await import('./daemon.js')).runBackground(host());
  process.exit(0);
});

program
  .command('daemon')
  .description('run the agent in the foreground; systemd runs it')
  .action(() => runDaemon(host()));

program.parseAsync().catch((error) => {
  if (
    error instanceof CommanderError &&
    ['commander.helpDisplayed', 'commander.help', 'commander.version'].includes(error.code)
  ) {
    process.exitCode = error.exitCode === 0 ? 0 : EXIT_CODES.usage;
  } else if (error instanceof CommanderError || error instanceof InputError) {
    print({ outcome: 'refused', message: error.message.replace(/^error: /, '') }, EXIT_CODES.usage);
  } else {
    print({ outcome: 'refused', message: describeError(error) });
  }
});
