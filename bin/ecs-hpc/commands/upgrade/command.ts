import { UPGRADE } from '../../../../lib/model/verbs/core';
import { changeFleet, type Sent } from '../../fleet/change';
import { resolveLimit } from '../../fleet/select/limits';
import type { Target } from '../../fleet/select/targets';
import { askStatus, type Order, runDocument } from '../../fleet/send/run-document';
import type { Session } from '../../fleet/session';
import type { AddCommand } from '../cli';
import { addVerbCommand, changeSession } from '../verb-command';
import { planRollout, rollOut } from './rollout';

export const addUpgradeCommand: AddCommand = (program, cli) =>
  addVerbCommand(program, cli, UPGRADE, {
    run(request, options) {
      const session = changeSession(cli, options);
      return changeFleet(session, {
        verb: UPGRADE,
        request,
        send: (targets, order) => sendInWaves(session, targets, order),
      });
    },
  });

async function sendInWaves(session: Session, targets: readonly Target[], order: Order<typeof UPGRADE>): Promise<Sent> {
  const { dryRun } = order.request;
  const { settled, waves } = planRollout(await askStatus(session, targets, 'Reading versions'));
  const upgradeWave = (wave: readonly Target[]) =>
    runDocument(session, wave, {
      ...order,
      activity: dryRun ? 'Checking' : `Upgrading batch ${waves.indexOf(wave) + 1} of ${waves.length}`,
    });
  const { maxErrors } = session.selection;
  const allowed = maxErrors && resolveLimit(maxErrors, targets.length);
  const results = await rollOut(dryRun ? [waves.flat()] : waves, upgradeWave, allowed);
  return { results: [...settled, ...results], ignoresJoinedAndLeft: true };
}
