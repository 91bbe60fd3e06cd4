import { formatTime } from '../../../../lib/model/quantities';
import {
  type Comparison,
  describeDifference,
  differencesInAttributes,
  differencesInStatuses,
  MAKE_ALIKE,
} from '../../fleet/convergence/differences';
import {
  AGENT_BUILD,
  catchUpCommand,
  describeVerdict,
  hasStacksSpec,
  judgeAgainstStack,
  reportInAttributes,
  reportInStatus,
  type StackVerdict,
  UNSEEN_LAUNCH_CHANGE,
} from '../../fleet/convergence/verdict';
import { outdatedAmong } from '../../fleet/select/outdated';
import { isLeaving } from '../../fleet/select/targets';
import { Failure } from '../../output/failure';
import { count } from '../../output/words';
import { type Examination, nodesIn } from './examination';
import { about, byCause, type Finding, orElseOk, unknown, type Verdict } from './finding';

/* The read-only checks that a capacity's nodes follow its stack, and are alike. */

/** Each node that is staying, by its status where it gave one, and otherwise by its attribute. */
function judgeNodes({ targets, statuses, group }: Examination) {
  const isOutdated = outdatedAmong(group && !(group instanceof Failure) ? [group] : []);
  const replies = new Map(statuses.map(({ instance, reply }) => [instance, reply]));
  return targets
    .filter((target) => !isLeaving(target))
    .map((target) => {
      const reply = replies.get(target);
      const report = reply?.status ? reportInStatus(reply) : reportInAttributes(target);
      const launchOutdated = isOutdated(target) === true;
      return { target, report, launchOutdated, stack: judgeAgainstStack(target, report, launchOutdated) };
    });
}

function verdictOn({ state, reasons }: StackVerdict): Verdict {
  if (reasons.some(({ kind }) => kind === 'failed')) return 'failed';
  return state === 'current' ? 'ok' : state === 'unknown' ? 'unknown' : 'warning';
}

function convergence(examination: Examination): readonly Finding[] {
  const nodes = judgeNodes(examination);
  if (nodes.length === 0) return [];
  const findings = (['failed', 'warning', 'unknown'] as const).flatMap((verdict) => {
    const those = nodes.filter(({ stack }) => verdictOn(stack) === verdict);
    const causes = those.map(({ target, stack }) => [target, describeVerdict(stack)] as const);
    return byCause('convergence', verdict, causes);
  });
  const inDoubt = nodes
    .filter((it) => it.report.convergence?.launchUnknown && it.launchOutdated && it.stack.state !== 'outdated')
    .map(({ target }) => target);
  return orElseOk(
    'convergence',
    [...findings, ...about('convergence', 'warning', inDoubt, UNSEEN_LAUNCH_CHANGE)],
    `${count(nodes.length, 'node')} ${nodes.length === 1 ? 'is' : 'are'} current`,
  );
}

function differences(examination: Examination, comparisons: readonly Comparison[]): readonly Finding[] {
  const { targets, statuses } = examination;
  const inStatuses = differencesInStatuses(statuses, comparisons);
  // Attributes say less, and cover the nodes that were not asked.
  const inAttributes =
    nodesIn(examination).length < targets.length ? differencesInAttributes(targets, comparisons) : [];
  const found = new Map([...inStatuses, ...inAttributes].map((difference) => [difference.subject, difference]));
  const findings = [...found.values()].map(
    (difference): Finding => ({
      check: 'differences',
      verdict: 'warning',
      message: `nodes differ in ${describeDifference(difference)}. To make them alike, ${MAKE_ALIKE}`,
      instanceIds: difference.variants.slice(1).flatMap(({ instanceIds }) => instanceIds),
    }),
  );
  return targets.length > 1 ? orElseOk('differences', findings, 'no pool or reservation differs between nodes') : [];
}

function association(examination: Examination): readonly Finding[] {
  const { record, association: described } = examination;
  const finding = (verdict: Verdict, message: string): Finding[] => [{ check: 'association', verdict, message }];
  const byHand = `\`${catchUpCommand(examination)}\``;
  if (record.revision === undefined) {
    return finding('warning', 'deploys do not reach running nodes; deploy the stack with this version of cdk-ecs-hpc');
  }
  if (record.association === undefined) {
    return finding('ok', `there is none, as updateRunningInstances is false; run ${byHand} after a deploy`);
  }
  if (described instanceof Failure) return unknown('association', described);
  const name = `association ${record.association}`;
  if (!described) {
    return finding('failed', `${name} is gone, so no deploy reaches running nodes; until it is back, run ${byHand}`);
  }

  const { Status: status, DetailedStatus: detail, AssociationStatusAggregatedCount: counts } = described.Overview ?? {};
  if (status === 'Failed') {
    const where = counts?.Failed ? `on ${count(counts.Failed, 'node')}` : `(${detail ?? 'no detail'})`;
    return finding('failed', `${name} failed ${where}; ${byHand} tries again, and shows why`);
  }
  if (status !== 'Success')
    return unknown('association', `${name} is ${status ?? 'without a status'}; ask again later`);
  // That State Manager reaches the nodes is an assumption, so its word is held against theirs.
  const missed = judgeNodes(examination)
    .filter(({ report }) => !report.doubt)
    .filter(
      ({ target, report, stack }) =>
        !hasStacksSpec(target, report) || stack.reasons.some(({ code }) => code === AGENT_BUILD),
    )
    .map(({ target }) => target);
  const lastRun = described.LastExecutionDate ? `, last at ${formatTime(described.LastExecutionDate.getTime())}` : '';
  return orElseOk(
    'association',
    about(
      'association',
      'warning',
      missed,
      `${name} reports success, and yet its spec or agent is not the stack's; unless a deploy is under way, ` +
        `State Manager does not reach it, so run ${byHand} after each deploy`,
    ),
    `${name} has succeeded${lastRun}`,
  );
}

export function checkStack(examination: Examination, comparisons: readonly Comparison[]): Finding[] {
  return [...convergence(examination), ...differences(examination, comparisons), ...association(examination)];
}
