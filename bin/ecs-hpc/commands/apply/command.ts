import { Option } from 'commander';
import { formatDuration } from '../../../../lib/model/quantities';
import { APPLY } from '../../../../lib/model/verbs/core';
import { changeFleet, type Sent } from '../../fleet/change';
import { tallyVerdicts } from '../../fleet/convergence/verdict';
import { followResults } from '../../fleet/follow/poll-status';
import { type InstanceResult, resultOf } from '../../fleet/instance-result';
import type { Target } from '../../fleet/select/targets';
import { askStatus, type Order, runDocument } from '../../fleet/send/run-document';
import { errorsAllowed, isSetback, rollOut, type Wave } from '../../fleet/send/waves';
import type { Session } from '../../fleet/session';
import { Failure } from '../../output/failure';
import type { AddCommand } from '../cli';
import { addVerbCommand, changeSession } from '../verb-command';
import { isConverging, isWorking, resultOfApply, whileNodes } from './following';
import { planApply } from './plan';

const DEFAULT_WITHIN_MS = 60 * 60_000;

interface Waiting {
  readonly wait?: boolean;
  readonly withinMs: number;
}

export const addApplyCommand: AddCommand = (program, cli) =>
  addVerbCommand(program, cli, APPLY, {
    options: [{ option: new Option('--wait', 'stay until no node is converging'), before: 'within' }],
    parameterHelp: {
      within: `the longest wait for the first nodes, and for --wait (default: ${formatDuration(DEFAULT_WITHIN_MS)})`,
    },
    // The waiting is done here and not on the nodes, so that it shows progress and can be interrupted.
    run({ withinMs = DEFAULT_WITHIN_MS, ...request }, { wait, ...options }: { readonly wait?: boolean }) {
      const session = changeSession(cli, options);
      return changeFleet(session, {
        verb: APPLY,
        request,
        // Later instances are launched with the spec.
        whenEmpty: async () => {},
        send: (targets, order) => sendInWaves(session, targets, order, { wait, withinMs }),
      });
    },
  });

async function sendInWaves(
  session: Session,
  targets: readonly Target[],
  order: Order<typeof APPLY>,
  { wait, withinMs }: Waiting,
): Promise<Sent> {
  if (order.request.dryRun) {
    return { results: (await runDocument(session, targets, { ...order, activity: 'Checking' })).map(resultOf) };
  }
  const hasDocument = ({ record }: Target) => APPLY.name in record.documents;
  const undocumented = targets.filter((target) => !hasDocument(target));
  const unserved = (await runDocument(session, undocumented, order)).map(resultOf);
  const { unreached, waves, trials } = planApply(
    await askStatus(session, targets.filter(hasDocument), 'Reading what the nodes have'),
  );
  const follow = (results: readonly InstanceResult[], isUnfinished: typeof isWorking) =>
    followResults(session, targets, results, whileNodes(isUnfinished, withinMs, session.terminal));

  async function sendWave(wave: Wave): Promise<InstanceResult[]> {
    const activity = `Applying, batch ${waves.indexOf(wave) + 1} of ${waves.length}`;
    const results = (await runDocument(session, wave, { ...order, activity })).map(resultOfApply);
    for (const result of results) session.tracker.record(result);
    return trials.includes(wave) ? follow(results, isWorking) : results;
  }

  const sent = await rollOut(waves, sendWave, {
    name: 'the rollout',
    maxErrors: errorsAllowed(session.selection, targets.length),
    countsAsError: (result, wave) => isSetback(result) || (trials.includes(wave) && isWorking(result)),
  });
  const isStopped = sent.some(({ code }) => code === 'not-sent');
  const results = wait && !isStopped ? await follow(sent, isConverging) : sent;
  const verdicts = results.flatMap(({ stack }) => stack ?? []);
  return {
    results: [...unserved, ...unreached, ...results],
    ignoresJoinedAndLeft: true,
    remark: verdicts.length > 0 ? `Against the stack: ${tallyVerdicts(verdicts)}.` : undefined,
    shortfall: isStopped && !results.some(isSetback) ? stillWorking(withinMs) : undefined,
  };
}

function stillWorking(withinMs: number): Failure {
  return new Failure(
    'timed-out',
    `the first nodes were still working on the spec after ${formatDuration(withinMs)}, so the rest were not sent it; ` +
      'run this again when they are current, or give a longer --within',
  );
}
