import { formatDuration } from '../../../../lib/model/quantities';
import { outdatedAmong } from '../../fleet/select/outdated';
import { Failure } from '../../output/failure';
import { type Examination, nodesIn } from './examination';
import { about, type Finding, orElseOk, unknown } from './finding';

/* The read-only checks of a capacity's Auto Scaling group and capacity provider. */

function membership({ record, group, targets, isWhole }: Examination): readonly Finding[] {
  if (group instanceof Failure) return unknown('membership', group);
  if (!group) {
    return [
      {
        check: 'membership',
        verdict: 'failed',
        message: `group ${record.autoScalingGroup} is gone; deploy the stack again`,
      },
    ];
  }
  const registered = new Set(targets.map(({ instanceId }) => instanceId));
  const absent = (isWhole ? (group.Instances ?? []) : [])
    .filter(({ LifecycleState, InstanceId = '' }) => LifecycleState === 'InService' && !registered.has(InstanceId))
    .map(({ InstanceId = '' }) => ({ instanceId: InstanceId }));
  const isOutdated = outdatedAmong([group]);
  const outdated = targets.filter((target) => isOutdated(target) === true);
  const findings = [
    ...about(
      'membership',
      'warning',
      absent,
      `in service but not registered with ECS; unless it is starting, see log group ${record.logGroup}`,
    ),
    ...about(
      'membership',
      'warning',
      outdated,
      'launched by an earlier deploy; `ecs-hpc retire --outdated` replaces it',
    ),
  ];
  return orElseOk('membership', findings, "the group's instances are registered with ECS, and none is outdated");
}

function providerFindings(examination: Examination): Finding[] {
  const { providers, record } = examination;
  if (providers instanceof Failure) return unknown('scaling', providers);
  // The provider gives back the group as it was told it: by ARN, or by name alone.
  const { managedScaling } =
    providers
      .map(({ autoScalingGroupProvider }) => autoScalingGroupProvider)
      .find((it) => `/${it?.autoScalingGroupArn}`.endsWith(`/${record.autoScalingGroup}`)) ?? {};
  const { status, targetCapacity = 100 } = managedScaling ?? {};
  if (status !== 'ENABLED' || targetCapacity >= 100) return [];
  const isHeld = nodesIn(examination).some(({ node }) => node.keptBusy);
  const message =
    `managed scaling aims at ${targetCapacity}%, and counts an instance with a live reservation as busy, so reserving ` +
    `${isHeld ? 'is making' : 'would make'} the group grow; set the target to 100`;
  return [{ check: 'scaling', verdict: isHeld ? 'failed' : 'warning', message }];
}

function scaling(examination: Examination): readonly Finding[] {
  const { group } = examination;
  const lifetime = group instanceof Failure ? undefined : group?.MaxInstanceLifetime;
  const keptUp = nodesIn(examination).filter(({ node }) => {
    const isEndless = node.reservations.some((it) => it.kind === 'live' && !it.expiresAt && !it.untilIdle);
    return node.keptBusy && node.tasks === 0 && !node.retirement && isEndless;
  });
  const findings = [
    ...providerFindings(examination),
    ...about(
      'scaling',
      'warning',
      keptUp,
      'idle, and kept from scale-in by a live reservation that has no lease; release it, or reserve it again with --for',
    ),
  ];
  if (lifetime) {
    const message = `the group replaces instances after ${formatDuration(lifetime * 1000)}, and live changes end with them`;
    findings.push({ check: 'scaling', verdict: 'warning', message });
  }
  return orElseOk('scaling', findings, 'no scaling setting is upset by a live reservation');
}

export function checkGroup(examination: Examination): Finding[] {
  return [...membership(examination), ...scaling(examination)];
}
