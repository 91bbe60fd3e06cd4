import { InputError } from '../../../../lib/model/quantities';
import { Account } from '../../aws/account';
import { findFleet } from '../../fleet/select/find-fleet';
import { describeGroups } from '../../aws/auto-scaling-groups';
import { INSTANCES_PER_CALL } from '../../fleet/send/reachability';
import { runDocument } from '../../fleet/send/run-document';
import { outdatedAmong } from '../../fleet/select/outdated';
import { statusReport } from './status-report';
import type { Terminal } from '../../output/terminal';
import type { Report } from '../../output/report';
import { type CommonOptions, parseSelection } from '../../fleet/select/selection';

interface StatusOptions extends CommonOptions {
  readonly cpus?: boolean;
  /** Whether to ask the nodes. By default, only if one command reaches them all. */
  readonly nodes?: boolean;
}

export async function status(options: StatusOptions, terminal: Terminal): Promise<Report> {
  const { cpus } = options;
  if (cpus && options.nodes === false) throw new InputError('only the nodes know their CPUs; leave --no-nodes out');
  const account = new Account(parseSelection(options), 'grantReadStatus');

  terminal.progress('Finding instances');
  const fleet = await findFleet(account);
  const asksNodes = options.nodes ?? (cpus || fleet.targets.length <= INSTANCES_PER_CALL);
  const onProgress = terminal.counter('Asking the nodes');
  const [answers, groups] = await Promise.all([
    asksNodes ? runDocument(account, fleet.targets, { verb: 'status', onProgress }) : undefined,
    // The groups only add a flag, which is not worth losing the rest for. `doctor` says why they cannot be read.
    describeGroups(account, fleet.targets).catch(() => []),
  ]);
  const { selection } = account;
  const isOutdated = outdatedAmong(groups);
  return statusReport({ selection, fleet, answers, isOutdated, now: Date.now(), cpus }, terminal.style);
}
