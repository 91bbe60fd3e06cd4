import { Account } from '../../aws/account';
import { findFleetToChange } from '../../fleet/select/find-fleet';
import { runDocument } from '../../fleet/send/run-document';
import type { Target } from '../../fleet/select/targets';
import { resolveLimit } from '../../fleet/select/limits';
import { changeReport } from '../../output/change-report';
import type { Terminal } from '../../output/terminal';
import type { Report } from '../../output/report';
import { planRollout, rollOut } from './rollout';
import { type CommonOptions, parseChangeSelection } from '../../fleet/select/selection';

export async function upgrade(options: CommonOptions, terminal: Terminal): Promise<Report> {
  const { dryRun } = options;
  const account = new Account(parseChangeSelection(options), 'grantOperate');

  terminal.progress('Finding instances');
  const fleet = await findFleetToChange(account);
  const { settled, waves } = planRollout(
    await runDocument(account, fleet.targets, { verb: 'status', onProgress: terminal.counter('Reading versions') }),
  );
  const upgradeWave = (wave: readonly Target[]) =>
    runDocument(account, wave, {
      verb: 'upgrade',
      parameters: { DryRun: dryRun },
      onProgress: terminal.counter(
        dryRun ? 'Checking' : `Upgrading batch ${waves.indexOf(wave) + 1} of ${waves.length}`,
      ),
    });
  const { maxErrors } = account.selection;
  const allowed = maxErrors && resolveLimit(maxErrors, fleet.targets.length);
  const results = await rollOut(dryRun ? [waves.flat()] : waves, upgradeWave, allowed);
  const run = { command: 'upgrade', cluster: account.selection.cluster, dryRun } as const;
  return changeReport(run, fleet.strays, [...settled, ...results], terminal.style);
}
