import { Option } from 'commander';
import { ATTRIBUTES } from '../../../../lib/model/names';
import { InputError } from '../../../../lib/model/quantities';
import { RETIRE, type RetireRequest } from '../../../../lib/model/verbs/core';
import type { Account } from '../../aws/account';
import { describeGroups } from '../../aws/auto-scaling-groups';
import { changeFleet, type Sent } from '../../fleet/change';
import { type Answer, type InstanceResult, resultFor, resultOf, resultOfFailure } from '../../fleet/instance-result';
import { outdatedAmong } from '../../fleet/select/outdated';
import type { CommonOptions } from '../../fleet/select/selection';
import type { Fleet, Target } from '../../fleet/select/targets';
import { askStatus, type Order, runDocument } from '../../fleet/send/run-document';
import type { Session } from '../../fleet/session';
import { Failure } from '../../output/failure';
import type { Report } from '../../output/report';
import { count } from '../../output/words';
import type { AddCommand, Cli } from '../cli';
import { addVerbCommand, changeSession } from '../verb-command';
import { type Retirements, retirementPlan } from './plan-text';

interface RetireOptions extends CommonOptions {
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
    if (verdict instanceof Failure) spared.push(resultOfFailure({ instance, failure: verdict }));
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
async function findRetirements(session: Session, targets: readonly Target[]): Promise<Retirements> {
  const leaving = targets.filter(
    ({ ecs, attributes }) => ecs.status === 'DRAINING' || attributes?.[ATTRIBUTES.state] === 'retiring',
  );
  const answers = await askStatus(session, leaving, 'Asking the nodes that are draining');
  return new Map(
    answers
      .filter(({ reply }) => !reply?.status || reply.status.retirement)
      .map(({ instance, reply }) => [instance, reply?.status?.retirement]),
  );
}

export const addRetireCommand: AddCommand = (program, cli) =>
  addVerbCommand(program, cli, RETIRE, {
    options: [
      {
        option: new Option('--outdated', 'only instances launched by an older deploy; implies --replace'),
        before: 'deadline',
      },
      { option: new Option('-y, --yes', 'do not ask first') },
    ],
    run: (request, options: RetireOptions) => retire(cli, request, options),
  });

function retire(cli: Cli, request: RetireRequest, { outdated, yes, ...options }: RetireOptions): Promise<Report> {
  const session = changeSession(cli, options);
  const mustAsk = !yes && !request.dryRun;
  if (mustAsk && !cli.terminal.canAsk) {
    throw new InputError(
      'retire terminates instances, and there is no terminal to ask on; see what it would do with --dry-run, then pass --yes',
    );
  }
  return changeFleet(session, {
    verb: RETIRE,
    request: { ...request, replace: request.replace || outdated },
    activity: 'Retiring',
    isRemoval: true,
    async whenEmpty(fleet) {
      if (!outdated) await checkEmpty(session.account, fleet);
    },
    async send(targets, order) {
      const choice = outdated ? await chooseOutdated(session.account, targets) : { chosen: targets, spared: [] };
      return confirmAndSend(session, choice, order, mustAsk);
    },
  });
}

async function confirmAndSend(
  session: Session,
  { chosen, spared }: Choice,
  order: Order<typeof RETIRE>,
  mustAsk: boolean,
): Promise<Sent> {
  const { terminal } = session;
  const { request } = order;
  const { replace } = request;
  const underWay: Retirements = replace ? new Map() : await findRetirements(session, chosen);

  if (chosen.length > 0) {
    const plan = retirementPlan(chosen, request, terminal.style, underWay);
    if (!mustAsk) terminal.tell(plan);
    else if (!(await terminal.confirm(plan, `Retire ${count(chosen.length, 'instance')}?`))) {
      throw new Failure('declined', 'nothing was retired');
    }
  }
  // An older agent drops its replacement unless it is asked for one again.
  const kept = chosen.filter((target) => underWay.get(target)?.replace);
  const others = chosen.filter((target) => !kept.includes(target));
  const answers = [
    ...(await runDocument(session, others, order)),
    ...(await runDocument(session, kept, { ...order, request: { ...request, replace: true } })),
  ];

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
  return { results, ignoresJoinedAndLeft: replace || answers.some(keepsReplacement) };
}
