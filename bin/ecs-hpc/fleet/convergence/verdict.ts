import {
  type ConvergenceState,
  type ConvergenceStatus,
  type Lack,
  parseConvergenceAttribute,
  revisionDigest,
} from '../../../../lib/model/convergence';
import { ATTRIBUTES } from '../../../../lib/model/names';
import { APPLY, UPGRADE } from '../../../../lib/model/verbs/core';
import { UPGRADE_CLI } from '../../aws/json';
import type { ReadReply } from '../replies/other-releases';
import type { Target } from '../select/targets';

/* A node knows only the newest spec that has reached it. Whether that is the stack's, the capacity's record says. */

/** How a node stands against its stack. It is `stack` in the JSON of `status` and `apply`. */
export interface StackVerdict {
  readonly state: ConvergenceState | 'unknown';
  /** The node's own lacks, and what this program has found. One that comes from an attribute has no `kind`. */
  readonly reasons: readonly Reason[];
}

export type Reason = Omit<Lack, 'kind'> & Partial<Pick<Lack, 'kind'>>;

/** What a node has said, in a reply or in its attribute. */
export interface SelfReport {
  readonly build?: string;
  readonly convergence?: Omit<ConvergenceStatus, 'lacks'> & { readonly lacks: readonly Reason[] };
  /** Why there is no `convergence`, unless the reason is an agent that is too old to give one. */
  readonly doubt?: Reason;
}

export const SPEC_NOT_REACHED = 'spec-not-reached';
export const AGENT_BUILD = 'agent-build';
export const UNSEEN_LAUNCH_CHANGE =
  'an earlier deploy launched it, before nodes recorded their launch settings, so a change to those may have ' +
  'gone unseen; `ecs-hpc retire --outdated` replaces it';
const KNOWN_STATES: readonly string[] = ['current', 'converging', 'outdated'];

const UNREADABLE: Reason = {
  code: 'unreadable-reply',
  message: `this ecs-hpc cannot read how far it has followed the stack; ${UPGRADE_CLI}`,
};
const NO_STATUS: Reason = { code: 'no-status', message: 'it gave no status' };
const NO_ATTRIBUTE: Reason = {
  code: 'no-attribute',
  message: `it publishes no ${ATTRIBUTES.stack}, since its agent or spec is older or it has no room for one; ask it with --nodes`,
};
const OLD_STACK: Reason = {
  code: 'outdated-stack',
  message: 'its stack is of a release whose deploys do not reach running nodes',
};
const EARLIER_LAUNCH: Reason = { code: 'launch-template', kind: 'fixed', message: 'an earlier deploy launched it' };

export function reportInStatus(reply: ReadReply | undefined): SelfReport {
  const { status, unreadable = [] } = reply ?? {};
  if (!status) return { doubt: NO_STATUS };
  const build = status.agent.build;
  if (unreadable.some(({ part }) => part === 'status.convergence')) return { build, doubt: UNREADABLE };
  return { build, convergence: status.convergence };
}

export function reportInAttributes({ attributes }: Target): SelfReport {
  const summary = parseConvergenceAttribute(attributes?.[ATTRIBUTES.stack] ?? '');
  if (!summary) return { doubt: NO_ATTRIBUTE };
  const { build, codes, ...convergence } = summary;
  return { build, convergence: { ...convergence, lacks: codes.map((code) => ({ code, message: code })) } };
}

export function hasStacksSpec({ record }: Target, { convergence }: SelfReport): boolean {
  return record.revision !== undefined && convergence?.revision === revisionDigest(record.revision);
}

/** The command that gives a node the stack's agent, and its spec too where the stack can send one. */
export function catchUpCommand({ record }: Pick<Target, 'record'>): string {
  return `ecs-hpc ${APPLY.name in record.documents ? APPLY.name : UPGRADE.name} --capacity ${record.capacity}`;
}

/** Takes the `catchUpCommand` off the end of a reason's message, and gives it without its flag. */
export function withoutAdvice(message: string): { readonly finding: string; readonly catchUp?: string } {
  const [, finding = message, catchUp] = /^(.*); run `(ecs-hpc \w+) --capacity [^`]+`$/s.exec(message) ?? [];
  return { finding, catchUp };
}

/**
 * A node is current only on its own word, given about the stack's spec by the stack's agent.
 * @param launchOutdated whether its group would launch it differently today, which counts only where the node cannot say
 */
export function judgeAgainstStack(target: Target, report: SelfReport, launchOutdated?: boolean): StackVerdict {
  const { record } = target;
  const { build, convergence, doubt } = report;
  const behind = (code: string, what: string): Reason => ({
    code,
    kind: 'blocked',
    message: `${what}; ${target.isDeploying ? 'a deploy has yet to finish' : `run \`${catchUpCommand(target)}\``}`,
  });
  const ofAgent =
    build === undefined || build === record.agentBuild
      ? []
      : [behind(AGENT_BUILD, `its agent (build ${build}) is not the stack's`)];
  const byLaunch: StackVerdict = { state: 'outdated', reasons: [EARLIER_LAUNCH, ...ofAgent] };

  if (record.revision === undefined) {
    return launchOutdated ? byLaunch : { state: 'unknown', reasons: [OLD_STACK, ...ofAgent] };
  }
  if (doubt) return { state: 'unknown', reasons: [doubt, ...ofAgent] };
  if (convergence && hasStacksSpec(target, report)) {
    const { state, lacks } = convergence;
    if (!KNOWN_STATES.includes(state)) return { state: 'unknown', reasons: [UNREADABLE, ...ofAgent] };
    return { state: state === 'current' && ofAgent.length > 0 ? 'converging' : state, reasons: [...lacks, ...ofAgent] };
  }
  // What it lacks of an earlier spec says nothing about this one, which may be a rollback.
  const isLeftToItself = !convergence || record.association === undefined;
  if (launchOutdated && isLeftToItself) return byLaunch;
  const unreached = behind(SPEC_NOT_REACHED, "the stack's newest spec has not reached it");
  return { state: 'converging', reasons: convergence || ofAgent.length === 0 ? [unreached, ...ofAgent] : ofAgent };
}

/** Such as `outdated: the stack has another image…`, with what to do about it. */
export function describeVerdict({ state, reasons }: StackVerdict): string {
  const advice = state === 'outdated' ? ['`ecs-hpc retire --outdated` replaces it'] : [];
  const parts = [...reasons.map(({ message }) => message), ...advice];
  return parts.length > 0 ? `${state}: ${parts.join('; ')}` : state;
}

/** Such as `2 current, 1 outdated`. */
export function tallyVerdicts(verdicts: readonly StackVerdict[]): string {
  return [...KNOWN_STATES, 'unknown']
    .map((state) => [verdicts.filter((verdict) => verdict.state === state).length, state] as const)
    .flatMap(([length, state]) => (length > 0 ? [`${length} ${state}`] : []))
    .join(', ');
}
