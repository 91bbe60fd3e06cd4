import { ATTRIBUTES, MAX_ATTRIBUTES } from '../../../../lib/model/names';
import { catchUpCommand } from '../../fleet/convergence/verdict';
import { doubtsAbout } from '../../fleet/replies/other-releases';
import type { Target } from '../../fleet/select/targets';
import { Failure } from '../../output/failure';
import { count } from '../../output/words';
import { layOutMemory } from '../status/memory-layout';
import { type Examination, nodesIn } from './examination';
import { about, byCause, type Finding, orElseOk, unknown } from './finding';

/* The read-only checks of running instances. */

const NO_ANSWERS = 'no node answered';
/** Every agent puts these once it has started, so they need room that registration did not take. */
const PUT_AFTER_REGISTRATION = [ATTRIBUTES.state, ATTRIBUTES.reservedMemory, ATTRIBUTES.reservedCpu];
/** These are left out where there is no room for them. */
const OPTIONAL = [ATTRIBUTES.leaving, ATTRIBUTES.stack];

function sampled(examination: Examination): string {
  const { length } = nodesIn(examination);
  return length < examination.targets.length ? `the ${count(length, 'node')} asked` : count(length, 'node');
}

function permissions({ group, unreachable, statuses, rehearsal }: Examination): readonly Finding[] {
  const denied = [group, unreachable, ...statuses.map(({ failure }) => failure)].find(
    (read) => read instanceof Failure && read.code === 'access-denied',
  );
  const check = 'permissions';
  if (denied instanceof Failure) return [{ check, verdict: 'failed', message: denied.message }];
  if (!rehearsal) return unknown(check, 'you can read, but there is no node to try a change on');
  if (rehearsal.failure?.code === 'access-denied') {
    return [
      { check, verdict: 'warning', message: "you can read but not change; that takes the capacity's grantOperate()" },
    ];
  }
  if (rehearsal.failure) return unknown(check, rehearsal.failure);
  return orElseOk(check, [], 'you can read status, and a dry run of reserve reached a node');
}

function ssmReach({ targets, unreachable }: Examination): readonly Finding[] {
  if (unreachable instanceof Failure) return unknown('ssm-reach', unreachable);
  const causes = unreachable.map(({ instance, failure }) => [instance, failure.message] as const);
  return orElseOk(
    'ssm-reach',
    byCause('ssm-reach', 'failed', causes),
    `Systems Manager reaches ${count(targets.length, 'instance')}`,
  );
}

function nodeHealth(examination: Examination): readonly Finding[] {
  const causes = examination.statuses.flatMap(({ instance, reply, failure }) => {
    if (failure?.code === 'access-denied') return [];
    const said = reply?.status?.problems.map(({ code, message }) => `${code}: ${message}`);
    return [...(said ?? [(failure ?? reply).message]), ...(reply ? doubtsAbout(reply) : [])].map(
      (cause) => [instance, cause] as const,
    );
  });
  const disconnected = examination.targets.filter(({ ecs }) => !ecs.agentConnected);
  const findings = [
    ...byCause('node-health', 'failed', causes),
    ...about(
      'node-health',
      'warning',
      disconnected,
      'the ECS agent is disconnected, which is routine only for seconds',
    ),
  ];
  if (findings.length + nodesIn(examination).length === 0) return unknown('node-health', NO_ANSWERS);
  return orElseOk('node-health', findings, `no problem is reported by ${sampled(examination)}`);
}

function accounting(examination: Examination): readonly Finding[] {
  const nodes = nodesIn(examination);
  if (nodes.length === 0) return unknown('accounting', NO_ANSWERS);
  const gaps = nodes.flatMap((it) => layOutMemory(it.node, it.ecs).gaps.map((gap) => ({ it, ...gap })));
  const causes = (wanted: string) =>
    gaps.filter(({ code }) => code === wanted).map((gap) => [gap.it, gap.message] as const);
  const lacksStanding = nodes.filter(({ ecs, node }) => {
    const isWaiting = node.reservations.some(({ kind, state }) => kind === 'standing' && state !== 'held');
    // One that a deploy has changed waits for room like any other, and `convergence` says so.
    return isWaiting && ecs.status === 'ACTIVE' && !node.convergence?.lacks.length;
  });
  const findings = [
    ...byCause('accounting', 'failed', causes('registration-differs')),
    ...byCause('accounting', 'warning', causes('not-counted')),
    ...about(
      'accounting',
      'failed',
      lacksStanding,
      "a standing reservation is not held; see the DAEMON service's events",
    ),
  ];
  return orElseOk('accounting', findings, `ECS's figures agree with those of ${sampled(examination)}`);
}

function agentVersions(examination: Examination): readonly Finding[] {
  const { record, targets } = examination;
  const nodes = nodesIn(examination);
  if (nodes.length === 0) return unknown('agent-versions', NO_ANSWERS);
  const behind = nodes.filter(({ node }) => node.agent.build !== record.agentBuild);
  const fix = `the agent is not the stack's build, ${record.agentBuild}; run \`${catchUpCommand(examination)}\``;
  const ecsAgents = [...new Set(targets.map(({ ecsAgentVersion }) => ecsAgentVersion ?? 'unknown'))].sort();
  return orElseOk(
    'agent-versions',
    about('agent-versions', 'warning', behind, fix),
    `the stack's agent runs on ${sampled(examination)}; the ECS agent is ${ecsAgents.join(', ')}`,
  );
}

function imageRelease({ targets, currentImages }: Examination): readonly Finding[] {
  if (currentImages instanceof Failure) return unknown('image-release', currentImages);
  if (currentImages.length === 0) return unknown('image-release', 'this Region lists no ECS-optimized image');
  const known = targets.filter(({ imageId }) => imageId !== undefined);
  if (known.length === 0) return unknown('image-release', "ECS does not give the instances' image");
  const advice =
    'is not the current ECS-optimized Amazon Linux 2023 image; unless it is one of your own, deploy: idle nodes are then replaced, and `ecs-hpc retire --outdated` replaces the others';
  const causes = known.flatMap((it) =>
    currentImages.includes(it.imageId ?? '') ? [] : [[it, `${it.imageId} ${advice}`] as const],
  );
  return orElseOk(
    'image-release',
    byCause('image-release', 'warning', causes),
    'the current ECS-optimized image is in use',
  );
}

function attributeRoom({ targets, record }: Examination): readonly Finding[] {
  const roomBeside = ({ attributes = {} }: Target, ours: readonly string[]) =>
    MAX_ATTRIBUTES - new Set([...Object.keys(attributes), ...PUT_AFTER_REGISTRATION, ...ours]).size;
  const isCrowdedOut = (target: Target) => roomBeside(target, []) < 0;
  const roomOn = (target: Target) => roomBeside(target, record.revision === undefined ? [] : OPTIONAL);
  const limit = `ECS allows ${MAX_ATTRIBUTES} custom attributes`;
  const findings = [
    ...about(
      'attribute-room',
      'failed',
      targets.filter(isCrowdedOut),
      `${limit}, which leaves no room for the agent's; delete some of your own`,
    ),
    ...about(
      'attribute-room',
      'warning',
      targets.filter((it) => roomOn(it) < 0 && !isCrowdedOut(it)),
      `${limit}, which leaves no room for both ${OPTIONAL.join(' and ')}; a large fleet's status needs the second`,
    ),
    ...about(
      'attribute-room',
      'warning',
      targets.filter((it) => roomOn(it) === 0),
      `${limit}, and all are in use`,
    ),
  ];
  const least = Math.min(...targets.map(roomOn));
  return orElseOk('attribute-room', findings, `every instance has room for ${count(least, 'more attribute')}`);
}

export function checkNodes(examination: Examination): Finding[] {
  if (examination.targets.length === 0) {
    return [...permissions(examination), ...unknown('node-health', 'the capacity has no instances')];
  }
  const checks = [permissions, ssmReach, nodeHealth, accounting, agentVersions, imageRelease, attributeRoom];
  return checks.flatMap((check) => check(examination));
}
