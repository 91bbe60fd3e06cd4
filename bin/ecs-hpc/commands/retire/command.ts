import { ATTRIBUTES } from '../../../../lib/model/names';
import { InputError } from '../../../../lib/model/quantities';
import { RETIRE } from '../../../../lib/model/verbs/core';
import { parseRequest } from '../../../../lib/model/verbs/requests';
import { DURATION } from '../../../../lib/model/verbs/values';
import { Account } from '../../aws/account';
import { findFleet } from '../../fleet/select/find-fleet';
import { describeGroups } from '../../aws/auto-scaling-groups';
import { runDocument } from '../../fleet/send/run-document';
import { conclude } from '../../fleet/follow/joined-and-left';
import { Failure } from '../../output/failure';
import type { Fleet, Target } from '../../fleet/select/targets';
import { outdatedAmong } from '../../fleet/select/outdated';
import { changeReport } from '../../output/change-report';
import { type Retirements, retirementPlan } from './plan-text';
import type { Terminal } from '../../output/terminal';
import { count } from '../../output/words';
import type { Report } from '../../output/report';
import { type Answer, type InstanceResult, resultFor, resultOf, resultOfStray } from '../../fleet/instance-result';
import { type CommonOptions, parseChangeSelection } from '../../fleet/select/selection';

interface RetireOptions extends CommonOptions {
  readonly replace?: boolean;
  readonly outdated?: boolean;
  readonly yes?: boolean;
}

interface Choice {
  readonly chosen: readonly Target[];
  readonly spared: readonly InstanceResult[];
}

async function chooseOutdated(account: Account, targets: readonly Target[]): Promise<Choice> {
  const isOutdated = outdatedAmong(await describeGroups(account, targets));
  const chosen: Target[] = [];
  const spared: InstanceResult[] = [];
  for (const instance of targets) {
    const verdict = isOutdated(instance);
    if (verdict instanceof Failure) spared.push(resultOfStray({ instance, failure: verdict }));
    else if (verdict) chosen.push(instance);
    else spared.push(resultFor(instance, 'skipped', "up to date: launched with the group's current settings"));
  }
  return { chosen, spared };
}

/** An instance that has yet to register is not in ECS's list, and would be left running. */
async function checkEmpty(account: Account, { records }: Fleet): Promise<void> {
  const groups = await describeGroups(
    account,
    records.map((record) => ({ record })),
  );
  const staying = groups
    .flatMap(({ Instances = [] }) => Instances)
    .filter(({ LifecycleState = '' }) => /^(Pending|InService)/.test(LifecycleState));
  if (staying.length === 0) return;
  throw new Failure(
    'no-instances',
    `capacity "${account.selection.capacity}" has no instance in the cluster, but its Auto Scaling group has ` +
      `${staying.map(({ InstanceId }) => InstanceId).join(', ')}, so nothing was retired; try again once they have joined`,
  );
}

/** Asks those that ECS shows as leaving, since only a node knows whether it is to be replaced. */
async function findRetirements(account: Account, targets: readonly Target[], terminal: Terminal): Promise<Retirements> {
  const leaving = targets.filter(
    ({ ecs, attributes }) => ecs.status === 'DRAINING' || attributes?.[ATTRIBUTES.state] === 'retiring',
  );
  const onProgress = terminal.counter('Asking the nodes that are draining');
  const answers = await runDocument(account, leaving, { verb: 'status', onProgress });
  return new Map(
    answers
      .filter(({ reply }) => !reply?.status || reply.status.retirement)
      .map(({ instance, reply }) => [instance, reply?.status?.retirement]),
  );
}

export async function retire(options: RetireOptions, terminal: Terminal): Promise<Report> {
  const request = parseRequest(RETIRE, { ...options, replace: options.replace || options.outdated });
  const { deadlineMs, replace, dryRun } = request;
  const account = new Account(parseChangeSelection(options), 'grantOperate');
  const mustAsk = !options.yes && !dryRun;
  if (mustAsk && !terminal.canAsk) {
    throw new InputError(
      'retire terminates instances, and there is no terminal to ask on; see what it would do with --dry-run, then pass --yes',
    );
  }

  terminal.progress('Finding instances');
  const fleet = await findFleet(account);
  const run = { command: 'retire', cluster: account.selection.cluster, dryRun } as const;
  if (fleet.targets.length + fleet.strays.length === 0) {
    if (!options.outdated) await checkEmpty(account, fleet);
    return changeReport(run, [], [], terminal.style);
  }
  account.ledger.select(fleet.targets);
  const { chosen, spared } = options.outdated
    ? await chooseOutdated(account, fleet.targets)
    : { chosen: fleet.targets, spared: [] };
  const underWay: Retirements = replace ? new Map() : await findRetirements(account, chosen, terminal);

  if (chosen.length > 0) {
    const plan = retirementPlan(chosen, request, terminal.style, underWay);
    if (!mustAsk) terminal.tell(plan);
    else if (!(await terminal.confirm(plan, `Retire ${count(chosen.length, 'instance')}?`))) {
      throw new Failure('declined', 'nothing was retired');
    }
  }
  const send = (targets: readonly Target[], Replace: boolean | undefined) =>
    runDocument(account, targets, {
      verb: 'retire',
      parameters: { Deadline: deadlineMs !== undefined && DURATION.spell(deadlineMs), Replace, DryRun: dryRun },
      onProgress: terminal.counter('Retiring'),
    });
  // An older agent drops its replacement unless it is asked for one again.
  const kept = chosen.filter((target) => underWay.get(target)?.replace);
  const others = chosen.filter((target) => !kept.includes(target));
  const answers = [...(await send(others, replace)), ...(await send(kept, true))];

  const keepsReplacement = ({ instance, reply }: Answer) =>
    !replace && reply && reply.outcome !== 'refused' && (reply.retirement?.replace ?? kept.includes(instance));
  const resultOfRetirement = (answer: Answer): InstanceResult => {
    const result = resultOf(answer);
    return keepsReplacement(answer)
      ? { ...result, message: `${result.message}; it was already to be replaced, and still is` }
      : result;
  };
  const results = [...answers.map(resultOfRetirement), ...spared];
  // Replacements join during the run, and were not missed.
  if (replace || answers.some(keepsReplacement)) return changeReport(run, fleet.strays, results, terminal.style);
  return conclude(account, fleet, run, results, terminal);
}
