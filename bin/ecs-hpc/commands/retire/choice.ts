import { describeGroups } from '../../aws/auto-scaling-groups';
import {
  catchUpCommand,
  describeVerdict,
  hasStacksSpec,
  judgeAgainstStack,
  reportInStatus,
} from '../../fleet/convergence/verdict';
import { type Answer, type InstanceResult, resultFor, resultOfFailure } from '../../fleet/instance-result';
import { whyNoStatus } from '../../fleet/replies/other-releases';
import { outdatedAmong } from '../../fleet/select/outdated';
import type { Target } from '../../fleet/select/targets';
import { askStatus } from '../../fleet/send/run-document';
import type { Session } from '../../fleet/session';
import { Failure } from '../../output/failure';

export interface Choice {
  readonly chosen: readonly Target[];
  readonly spared: readonly InstanceResult[];
  /** Of the nodes that were asked on the way. */
  readonly statuses: readonly Answer[];
}

/** To retire it, why it stays, or why there is no telling. */
type Ruling = true | string | Failure;

function byLaunch(launchOutdated: boolean | Failure): Ruling {
  return launchOutdated === false ? "up to date: launched with the group's current settings" : launchOutdated;
}

/** A deploy brings a node up to date and leaves its launch template version old, so the node's own word comes first. */
export function ruleOn({ instance, reply, failure }: Answer, launchOutdated: boolean | Failure): Ruling {
  if (!reply?.status) return failure ?? whyNoStatus(reply);
  const report = reportInStatus(reply);
  const verdict = judgeAgainstStack(instance, report);
  if (verdict.state === 'unknown') return new Failure('unreadable-reply', describeVerdict(verdict));
  if (!report.convergence) return byLaunch(launchOutdated);
  if (!hasStacksSpec(instance, report)) {
    if (instance.record.association === undefined) return byLaunch(launchOutdated);
    return new Failure(
      'spec-not-reached',
      "the stack's newest spec has not reached it, so it cannot tell whether it is outdated; " +
        `run \`${catchUpCommand(instance)}\` first`,
    );
  }
  if (verdict.state === 'outdated') return true;
  if (report.convergence.launchUnknown && launchOutdated !== false) return launchOutdated;
  return `needs no new instance: it is ${describeVerdict(verdict)}`;
}

export async function chooseOutdated(session: Session, targets: readonly Target[]): Promise<Choice> {
  const launchOutdated = outdatedAmong(await describeGroups(session.account, targets));
  // The nodes of a stack that has no revision have nothing to be compared with.
  const comparable = targets.filter(({ record }) => record.revision !== undefined);
  const statuses = await askStatus(session, comparable, 'Asking the nodes');
  const answers = new Map(statuses.map((answer) => [answer.instance, answer]));

  const chosen: Target[] = [];
  const spared: InstanceResult[] = [];
  for (const instance of targets) {
    const answer = answers.get(instance);
    const ruling = answer ? ruleOn(answer, launchOutdated(instance)) : byLaunch(launchOutdated(instance));
    if (ruling === true) chosen.push(instance);
    else if (ruling instanceof Failure) spared.push(resultOfFailure({ instance, failure: ruling }));
    else spared.push(resultFor(instance, 'skipped', ruling));
  }
  return { chosen, spared, statuses };
}
