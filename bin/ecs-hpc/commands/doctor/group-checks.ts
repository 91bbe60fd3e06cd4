import type { AutoScalingGroupProvider } from '@aws-sdk/client-ecs';
import { formatDuration } from '../../../../lib/model/quantities';
import { isLeaving, waitsToLeave } from '../../fleet/select/targets';
import { Failure } from '../../output/failure';
import { count } from '../../output/words';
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
  const findings = about(
    'membership',
    'warning',
    absent,
    `in service but not registered with ECS; unless it is starting, see log group ${record.logGroup}`,
  );
  return orElseOk('membership', findings, "the group's instances are registered with ECS");
}

/** The provider gives back the group as it was told it: by ARN, or by name alone. */
function providerOf({ providers, record }: Examination): AutoScalingGroupProvider | undefined {
  return (providers instanceof Failure ? [] : providers)
    .map(({ autoScalingGroupProvider }) => autoScalingGroupProvider)
    .find((it) => `/${it?.autoScalingGroupArn}`.endsWith(`/${record.autoScalingGroup}`));
}

function providerFindings(examination: Examination): Finding[] {
  const { providers } = examination;
  if (providers instanceof Failure) return unknown('scaling', providers);
  const { status, targetCapacity = 100 } = providerOf(examination)?.managedScaling ?? {};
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
    const isEndless = node.reservations.some(
      (it) => it.kind === 'live' && !it.persisted && !it.expiresAt && !it.untilIdle,
    );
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
    const message = `the group replaces instances after ${formatDuration(lifetime * 1000)}, and live changes that were not persisted end with them`;
    findings.push({ check: 'scaling', verdict: 'warning', message });
  }
  return orElseOk('scaling', findings, 'no scaling setting is upset by a live reservation');
}

/** AWS does not say whether a task that no capacity provider placed protects its instance. Only a node with nothing else can show it. */
function protection(examination: Examination): readonly Finding[] {
  const { group } = examination;
  if (!group || group instanceof Failure) return [];
  const managed = providerOf(examination)?.managedTerminationProtection;
  if (managed ? managed !== 'ENABLED' : !group.NewInstancesProtectedFromScaleIn) return [];
  const members = new Map(group.Instances?.map((each) => [each.InstanceId, each]));
  const held = nodesIn(examination).filter(
    ({ instanceId, ecs, node }) =>
      node.keptBusy && node.tasks === 0 && !node.retirement && ecs.status === 'ACTIVE' && members.has(instanceId),
  );
  if (held.length === 0) return [];
  const exposed = held.filter(({ instanceId }) => !members.get(instanceId)?.ProtectedFromScaleIn);
  return orElseOk(
    'protection',
    about(
      'protection',
      'warning',
      exposed,
      'it runs only placeholders, and is not protected from scale-in; unless they have just started, a live ' +
        "reservation or pool does not keep a node here, so raise the group's minimum",
    ),
    `Auto Scaling protects ${count(held.length, 'node')} that only placeholders keep busy`,
  );
}

function leaving({ targets, isWhole }: Examination): readonly Finding[] {
  const out = isWhole ? `, with ${targets.filter(isLeaving).length} of ${targets.length} out` : '';
  return about(
    'leaving',
    'warning',
    targets.filter(waitsToLeave),
    `would leave, and waits for room under maxUnavailablePercent${out}; \`ecs-hpc status --instance ID\` says why, ` +
      'and `ecs-hpc retire` does not wait',
  );
}

export function checkGroup(examination: Examination): Finding[] {
  return [...membership(examination), ...scaling(examination), ...protection(examination), ...leaving(examination)];
}
