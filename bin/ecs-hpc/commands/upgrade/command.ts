import { UPGRADE } from '../../../../lib/model/verbs/core';
import { changeFleet, type Sent } from '../../fleet/change';
import { resultOf } from '../../fleet/instance-result';
import type { Target } from '../../fleet/select/targets';
import { askStatus, type Order, runDocument } from '../../fleet/send/run-document';
import { errorsAllowed, rollOut } from '../../fleet/send/waves';
import type { Session } from '../../fleet/session';
import type { AddCommand } from '../cli';
import { addVerbCommand, changeSession } from '../verb-command';
import { planRollout } from './rollout';

export const addUpgradeCommand: AddCommand = (program, cli) =>
  addVerbCommand(program, cli, UPGRADE, {
    description: "move running nodes to the stack's agent and leave their spec; `apply` does both",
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
    }).then((answers) => answers.map(resultOf));
  const maxErrors = errorsAllowed(session.selection, targets.length);
  const results = await rollOut(dryRun ? [waves.flat()] : waves, upgradeWave, { name: 'the upgrade', maxErrors });
  return { results: [...settled, ...results], ignoresJoinedAndLeft: true };
}
