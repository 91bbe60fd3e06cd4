import { InputError } from '../../../../lib/model/quantities';
import { RESERVE } from '../../../../lib/model/verbs/core';
import { documentParameters, parseRequest } from '../../../../lib/model/verbs/requests';
import { Account } from '../../aws/account';
import { findFleetToChange } from '../../fleet/select/find-fleet';
import { runDocument } from '../../fleet/send/run-document';
import { conclude } from '../../fleet/follow/joined-and-left';
import { follow } from '../../fleet/follow/poll-status';
import type { Terminal } from '../../output/terminal';
import { count } from '../../output/words';
import type { Report } from '../../output/report';
import { type Answer, resultOf } from '../../fleet/instance-result';
import { type CommonOptions, parseChangeSelection } from '../../fleet/select/selection';
import { type Awaited, judgeWait } from './following';

interface ReserveOptions extends CommonOptions {
  readonly wait?: boolean;
}

export async function reserve(name: string, options: ReserveOptions, terminal: Terminal): Promise<Report> {
  const request = parseRequest(RESERVE, { ...options, name });
  if (options.wait && request.now) {
    throw new InputError('--wait stays until there is room and --now refuses when there is none; give only one');
  }
  const account = new Account(parseChangeSelection(options), 'grantOperate');
  const issuedAt = Date.now();

  terminal.progress('Finding instances');
  const fleet = await findFleetToChange(account);
  const answers = await runDocument(account, fleet.targets, {
    verb: 'reserve',
    parameters: documentParameters(RESERVE, { ...request, issuedAt }),
    onProgress: terminal.counter(`Reserving "${name}"`),
  });
  const waits = options.wait && !options.dryRun;
  const results = waits ? await untilHeld(account, answers, { name, issuedAt }, terminal) : answers.map(resultOf);
  const run = {
    command: 'reserve',
    cluster: account.selection.cluster,
    name,
    issuedAt,
    dryRun: options.dryRun,
  } as const;
  return conclude(account, fleet, run, results, terminal);
}

function untilHeld(account: Account, answers: readonly Answer[], awaited: Awaited, terminal: Terminal) {
  return follow(account, answers, {
    isUnfinished: ({ outcome }) => outcome === 'waiting',
    judge: (...news) => judgeWait(awaited, ...news),
    show: ([first, ...others]) =>
      terminal.progress(
        `Waiting for room on ${count(others.length + 1, 'instance')} (${first?.instanceId}: ${first?.message})`,
      ),
    longestPauseMs: 30_000,
  });
}
