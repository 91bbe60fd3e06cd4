import type { Account } from '../../aws/account';
import { findTurnover, type Turnover } from '../select/find-fleet';
import { asFailure, Failure, type FailureCode } from '../../output/failure';
import type { Fleet } from '../select/targets';
import { type ChangeRun, changeReport } from '../../output/change-report';
import type { Terminal } from '../../output/terminal';
import type { Report } from '../../output/report';
import { type InstanceResult, resultFor } from '../instance-result';

const SILENT: readonly (FailureCode | undefined)[] = ['unknown-to-ssm', 'ssm-offline', 'no-answer'];

/** An instance that has gone is as these ask. */
const REMOVALS: readonly ChangeRun['command'][] = ['release', 'retire', 'pool-delete'];

/** Names the instances that the change missed. Silence is not held against one that has gone, if others have the change. */
function withTurnover(
  run: ChangeRun,
  results: readonly InstanceResult[],
  { joined, left }: Turnover,
): InstanceResult[] {
  const isExcused =
    REMOVALS.includes(run.command) || results.some(({ outcome }) => outcome === 'done' || outcome === 'waiting');
  return [
    ...results.map((result): InstanceResult => {
      if (!left.has(result.instanceId) || !SILENT.includes(result.code)) return result;
      const outcome = isExcused ? 'skipped' : 'failed';
      return { ...result, outcome, code: 'left-cluster', message: 'left the cluster during the run' };
    }),
    ...joined.map(
      (instance): InstanceResult => ({
        ...resultFor(instance, 'skipped', 'not changed: it joined during the run; run the command again to include it'),
        code: 'joined-later',
      }),
    ),
  ];
}

/** Reports a change. One to a whole capacity is first compared with the instances that ECS lists now. */
export async function conclude(
  account: Account,
  fleet: Fleet,
  run: ChangeRun,
  results: readonly InstanceResult[],
  terminal: Terminal,
): Promise<Report> {
  if (run.dryRun || account.selection.instanceIds) return changeReport(run, fleet.strays, results, terminal.style);
  terminal.progress("Comparing with ECS's list of instances");
  const turnover = await findTurnover(account, fleet).catch(asFailure);
  if (turnover instanceof Failure) {
    const warning = `instances that joined during the run may have been missed, since ${turnover.message}`;
    return { ...changeReport({ ...run, warning }, fleet.strays, results, terminal.style), complaint: warning };
  }
  return changeReport(run, fleet.strays, withTurnover(run, results, turnover), terminal.style);
}
