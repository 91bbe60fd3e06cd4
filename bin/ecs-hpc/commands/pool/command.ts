import { type Command, Option } from 'commander';
import { POOL_VERBS, type PoolAction, type PoolRequest } from '../../../../lib/model/features/pools/verbs';
import { formatTime } from '../../../../lib/model/quantities';
import { commandOf, documentParameters, optionOf, parseRequest } from '../../../../lib/model/verbs/requests';
import type { Verb } from '../../../../lib/model/verbs/verb';
import { Account } from '../../aws/account';
import { findFleetToChange } from '../../fleet/select/find-fleet';
import { runDocument } from '../../fleet/send/run-document';
import { conclude } from '../../fleet/follow/joined-and-left';
import { follow } from '../../fleet/follow/poll-status';
import type { Terminal } from '../../output/terminal';
import type { Report } from '../../output/report';
import { type CommonOptions, notEmpty, parseChangeSelection } from '../../fleet/select/selection';
import { describeFollowing, isWorthFollowing, judgePoolWait } from './following';

interface PoolOptions extends CommonOptions {
  readonly wait?: boolean;
}

const WAITS_UNTIL: Partial<Record<PoolAction, string>> = {
  delete: 'stay until its last user has ended',
  cancel: 'stay until its memory is back',
};

export function addPoolCommands(program: Command, terminal: Terminal, done: (report: Report) => void): void {
  const pool = program.command('pool').description('change the shared-memory pools of running instances');
  for (const verb of POOL_VERBS as readonly Verb[]) {
    const action = commandOf(verb)[1] as PoolAction;
    const command = pool.command(action).description(verb.help).argument('<name>', "the pool's name");
    if (verb.parameters.command) command.argument('[command...]', "after --, the image's command");
    for (const [option, parameter] of Object.entries(verb.parameters)) {
      if (['name', 'command', 'issuedAt', 'dryRun'].includes(option)) continue;
      const flag = new Option(optionOf(option, parameter), parameter.help);
      command.addOption(flag.required ? flag.argParser(notEmpty) : flag);
    }
    command.option('--wait', WAITS_UNTIL[action] ?? 'stay until there is room');
    command.action(async () => {
      const [name, words] = command.processedArgs;
      const typed = { ...command.optsWithGlobals(), name, command: words };
      done(await changePool(verb, parseRequest(verb, typed) as never, typed as PoolOptions, terminal));
    });
  }
}

async function changePool(
  described: Verb,
  request: PoolRequest,
  options: PoolOptions,
  terminal: Terminal,
): Promise<Report> {
  const { action, name, dryRun } = request;
  const parameters = documentParameters(described, request as never);
  const account = new Account(parseChangeSelection(options), 'grantOperate');
  const issuedAt = Date.now();

  terminal.progress('Finding instances');
  const fleet = await findFleetToChange(account);
  const verb = `pool-${action}` as const;
  const answers = await runDocument(account, fleet.targets, {
    verb,
    parameters: { ...parameters, IssuedAt: formatTime(issuedAt) },
    onProgress: terminal.counter(`Asking to ${action} pool "${name}"`),
  });
  const results = await follow(account, answers, {
    isUnfinished: (result) => isWorthFollowing(result, options.wait),
    judge: (...news) => judgePoolWait({ action, name, issuedAt }, ...news),
    show: (unfinished) => terminal.progress(describeFollowing(name, unfinished)),
    longestPauseMs: 10_000,
  });
  const run = { command: verb, cluster: account.selection.cluster, name, issuedAt, dryRun };
  return conclude(account, fleet, run, results, terminal);
}
