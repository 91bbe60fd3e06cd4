import { formatTime } from '../../../../lib/model/quantities';
import { RELEASE } from '../../../../lib/model/verbs/core';
import { parseRequest } from '../../../../lib/model/verbs/requests';
import { Account } from '../../aws/account';
import { findFleetToChange } from '../../fleet/select/find-fleet';
import { runDocument } from '../../fleet/send/run-document';
import { conclude } from '../../fleet/follow/joined-and-left';
import type { Terminal } from '../../output/terminal';
import type { Report } from '../../output/report';
import { resultOf } from '../../fleet/instance-result';
import { type CommonOptions, parseChangeSelection } from '../../fleet/select/selection';

export async function release(name: string, options: CommonOptions, terminal: Terminal): Promise<Report> {
  const { dryRun } = parseRequest(RELEASE, { ...options, name });
  const account = new Account(parseChangeSelection(options), 'grantOperate');
  const issuedAt = Date.now();

  terminal.progress('Finding instances');
  const fleet = await findFleetToChange(account);
  const answers = await runDocument(account, fleet.targets, {
    verb: 'release',
    parameters: { Name: name, IssuedAt: formatTime(issuedAt), DryRun: dryRun },
    onProgress: terminal.counter(`Releasing "${name}"`),
  });
  const run = { command: 'release', cluster: account.selection.cluster, name, issuedAt, dryRun } as const;
  return conclude(account, fleet, run, answers.map(resultOf), terminal);
}
