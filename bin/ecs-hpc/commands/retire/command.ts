import { Option } from 'commander';
import { InputError, parseDuration } from '../../../../lib/model/quantities';
import { RETIRE, type RetireRequest } from '../../../../lib/model/verbs/core';
import type { Account } from '../../aws/account';
import { describeGroups } from '../../aws/auto-scaling-groups';
import { changeFleet, type Sent } from '../../fleet/change';
import { type Answer, type InstanceResult, resultOf } from '../../fleet/instance-result';
import { parseLimit, resolveLimit } from '../../fleet/select/limits';
import type { CommonOptions } from '../../fleet/select/selection';
import { type Fleet, isLeaving, type Target } from '../../fleet/select/targets';
import { askStatus, type Order, runDocument } from '../../fleet/send/run-document';
import type { Session } from '../../fleet/session';
import { Failure } from '../../output/failure';
import type { Report } from '../../output/report';
import { notEmpty } from '../arguments';
import type { AddCommand, Cli } from '../cli';
import { addVerbCommand, changeSession } from '../verb-command';
import { type Choice, chooseOutdated } from './choice';
import { Departures, type Pace } from './departures';
import { type Retirements, retirementPlan, retirementQuestion, type TaskCounts } from './plan-text';

const DEFAULT_TIMEOUT = '1h';

interface RetireOptions extends CommonOptions {
  readonly outdated?: boolean;
  readonly wait?: boolean;
  readonly timeout?: string;
  readonly yes?: boolean;
}

export const addRetireCommand: AddCommand = (program, cli) =>
  addVerbCommand(program, cli, RETIRE, {
    description: `${RETIRE.help}; with --max-concurrency, only so many are out at a time`,
    options: [
      {
        option: new Option('--outdated', 'only instances that a deploy could not bring up to date; implies --replace'),
        before: 'deadline',
      },
      { option: new Option('--wait', 'stay until they are gone') },
      {
        option: new Option(
          '--timeout <duration>',
          `how long to wait for a replacement, or for a node past its deadline (default: ${DEFAULT_TIMEOUT})`,
        ).argParser(notEmpty),
      },
      { option: new Option('-y, --yes', 'do not ask first') },
    ],
    run: (request, options: RetireOptions) => retire(cli, request, options),
  });

function retire(cli: Cli, request: RetireRequest, options: RetireOptions): Promise<Report> {
  const { outdated, yes, wait = false, timeout = DEFAULT_TIMEOUT } = options;
  const maxOut = parseLimit('--max-concurrency', options.maxConcurrency, 1);
  const timeoutMs = parseDuration(timeout);
  // Here the limit is on the nodes that are out, and need not slow the questions that are put to them.
  const session = changeSession(cli, { ...options, maxConcurrency: undefined });
  const mustAsk = !yes && !request.dryRun;
  if (mustAsk && !cli.terminal.canAsk) {
    throw new InputError(
      'retire terminates instances, and there is no terminal to ask on; see what it would do with --dry-run, then pass --yes',
    );
  }
  const replace = request.replace || outdated;
  return changeFleet(session, {
    verb: RETIRE,
    request: { ...request, replace },
    activity: 'Retiring',
    isRemoval: true,
    async whenEmpty(fleet) {
      if (!outdated) await checkEmpty(session.account, fleet);
    },
    async send(targets, order) {
      const choice = outdated ? await chooseOutdated(session, targets) : { chosen: targets, spared: [], statuses: [] };
      const limit = maxOut && Math.max(resolveLimit(maxOut, targets.length), 1);
      const pace = { limit, replaces: Boolean(replace), waits: wait, timeoutMs };
      return confirmAndSend(session, choice, order, pace, mustAsk);
    },
  });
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

const tasksInEcs = ({ ecs }: Target) => ecs.runningTasks + ecs.pendingTasks;

/** Only a node knows whether it is to be replaced, and which of its tasks are work. */
async function survey(session: Session, { chosen, statuses }: Choice, { replaces }: Pace, countsTasks: boolean) {
  const asked = new Set(statuses.map(({ instance }) => instance));
  const isWorthAsking = (target: Target) => (!replaces && isLeaving(target)) || (countsTasks && tasksInEcs(target) > 0);
  const unasked = chosen.filter((target) => !asked.has(target) && isWorthAsking(target));
  const answers = [...statuses, ...(await askStatus(session, unasked, 'Asking the nodes'))];
  const nodes = new Map(answers.map(({ instance, reply }) => [instance, reply?.status]));

  const mayBeRetiring = (target: Target) => nodes.get(target)?.retirement ?? (isLeaving(target) && !nodes.get(target));
  const underWay: Retirements = new Map(
    (replaces ? [] : chosen).filter(mayBeRetiring).map((target) => [target, nodes.get(target)?.retirement]),
  );
  const tasks: TaskCounts = new Map(
    chosen.map((target) => [target, nodes.get(target)?.tasks ?? (tasksInEcs(target) === 0 ? 0 : undefined)]),
  );
  return { underWay, tasks };
}

async function confirmAndSend(
  session: Session,
  choice: Choice,
  order: Order<typeof RETIRE>,
  pace: Pace,
  mustAsk: boolean,
): Promise<Sent> {
  const { terminal } = session;
  const { chosen, spared } = choice;
  const { request } = order;
  // With --yes nobody decides by the count, and a silent node would only hold the others up.
  const { underWay, tasks } = await survey(session, choice, pace, mustAsk || Boolean(request.dryRun));

  if (chosen.length > 0) {
    const plan = retirementPlan(chosen, request, terminal.style, { underWay, tasks, limit: pace.limit });
    if (!mustAsk) terminal.tell(plan);
    else if (!(await terminal.confirm(plan, retirementQuestion(tasks, pace.limit)))) {
      throw new Failure('declined', 'nothing was retired');
    }
  }
  // What stays was never part of the change, so it counts towards no limit on errors.
  for (const result of spared) session.tracker.note(result);

  const send = (targets: readonly Target[]) => sendRetirement(session, targets, order, underWay);
  const busyness = (target: Target) => tasks.get(target) ?? tasksInEcs(target);
  const idlestFirst = chosen.toSorted((a, b) => busyness(a) - busyness(b));
  const sent: Sent = request.dryRun
    ? { results: await send(chosen) }
    : await new Departures(session, idlestFirst, pace, send).run();

  // Replacements join during the run, and were not missed.
  const isAnyReplaced =
    pace.replaces ||
    sent.results.some(({ retirement }) => retirement?.replace) ||
    [...underWay.values()].some((retirement) => retirement?.replace);
  return { ...sent, results: [...sent.results, ...spared], ignoresJoinedAndLeft: isAnyReplaced };
}

async function sendRetirement(
  session: Session,
  targets: readonly Target[],
  order: Order<typeof RETIRE>,
  underWay: Retirements,
): Promise<InstanceResult[]> {
  const { request } = order;
  // An older agent drops its replacement unless it is asked for one again.
  const kept = targets.filter((target) => underWay.get(target)?.replace);
  const others = targets.filter((target) => !kept.includes(target));
  const answers = [
    ...(await runDocument(session, others, order)),
    ...(await runDocument(session, kept, { ...order, request: { ...request, replace: true } })),
  ];

  const keepsReplacement = ({ instance, reply }: Answer) =>
    !request.replace && reply && reply.outcome !== 'refused' && (reply.retirement?.replace ?? kept.includes(instance));
  return answers.map((answer) => {
    const result = resultOf(answer);
    return keepsReplacement(answer)
      ? { ...result, message: `${result.message}; it was already to be replaced, and still is` }
      : result;
  });
}
