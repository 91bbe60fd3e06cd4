import { type Command, Option } from 'commander';
import {
  encodeText,
  MAX_POOL_TEXT_LENGTH,
  POOL_ACTIONS,
  POOL_COMMANDS,
  POOL_OPTIONS,
  type PoolAction,
  type PoolRequest,
  poolFlag,
  poolRequest,
  type TypedPoolOptions,
} from '../../../lib/model/features/pools/verbs';
import { formatTime, InputError, quote } from '../../../lib/model/quantities';
import { Account } from '../aws/account';
import { findFleetToChange } from '../aws/find-fleet';
import { runDocument } from '../aws/run-document';
import { conclude } from '../conclusion';
import { follow } from '../follow';
import type { Terminal } from '../output/terminal';
import type { Report } from '../report';
import { type CommonOptions, notEmpty, parseChangeSelection } from '../selection';
import { describeFollowing, isWorthFollowing, judgePoolWait } from './following';

interface PoolOptions extends CommonOptions, TypedPoolOptions {
  readonly wait?: boolean;
}

const WAITS_UNTIL: Partial<Record<PoolAction, string>> = {
  delete: 'stay until its last user has ended',
  cancel: 'stay until its memory is back',
};

export function addPoolCommands(program: Command, terminal: Terminal, done: (report: Report) => void): void {
  const pool = program.command('pool').description('change the shared-memory pools of running instances');
  for (const action of POOL_ACTIONS) {
    const { help, options } = POOL_COMMANDS[action];
    const command = pool.command(action).description(help).argument('<name>', "the pool's name");
    if (options.includes('image')) command.argument('[command...]', "after --, the image's command");
    for (const option of options) {
      const flag = new Option(poolFlag(option), POOL_OPTIONS[option].help);
      command.addOption(flag.required ? flag.argParser(notEmpty) : flag);
    }
    command.option('--wait', WAITS_UNTIL[action] ?? 'stay until there is room');
    command.action(async () => {
      const [name, words] = command.processedArgs;
      const typed: PoolOptions = { ...command.optsWithGlobals(), command: words };
      done(await changePool(poolRequest(action, name, typed), typed, terminal));
    });
  }
}

async function changePool(request: PoolRequest, options: PoolOptions, terminal: Terminal): Promise<Report> {
  const { action, name, dryRun } = request;
  const parameters = documentParameters(request);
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

/** Spelt afresh, since the document's patterns are narrower than what a person may type. */
function documentParameters(request: PoolRequest): Record<string, string | boolean | undefined> {
  const { size, s3, command, uid, gid, mode, hugePages } = request;
  if (command?.includes('')) throw new InputError("the command has an empty word; wrap it in sh -c '…'");
  return {
    Name: request.name,
    Size: size !== undefined && `${size}MiB`,
    Source: s3 && encoded('source', [s3]),
    SourceVersion: request.sourceVersion,
    Image: request.image,
    Command: command && encoded('command', command),
    Uid: uid?.toString(),
    Gid: gid?.toString(),
    Mode: mode?.toString(8).padStart(4, '0'),
    HugePages: hugePages?.toString(),
    Numa: request.numa,
    IpcNamespace: request.ipcNamespace,
    DryRun: request.dryRun,
  };
}

function encoded(what: string, words: readonly string[]): string {
  const text = words.map(encodeText).join(' ');
  if (text.length <= MAX_POOL_TEXT_LENGTH) return text;
  throw new InputError(
    `${what} ${quote(words.join(' '))} takes ${text.length} characters once encoded, and Run Command takes ` +
      `${MAX_POOL_TEXT_LENGTH}; shorten it, or define the pool in the stack`,
  );
}
