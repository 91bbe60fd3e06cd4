import type { AutoScalingGroup } from '@aws-sdk/client-auto-scaling';
import { sum } from '../../../../lib/model/quantities';
import { shellWord } from '../../../../lib/model/shell-quoting';
import type { Selection } from '../../fleet/select/selection';
import type { Fleet } from '../../fleet/select/targets';
import { profileAndRegion } from '../../output/command-line';
import type { Note } from './notes';

/** The instances that a capacity should have, and that ECS does not list: some have not joined, and some do not exist yet. */
export function notesOnGroups(
  { records, targets }: Fleet,
  groups: readonly AutoScalingGroup[],
  selection: Selection,
  accountFlags = '',
): Note[] {
  if (selection.instanceIds) return [];
  const registered = new Set(targets.map(({ instanceId }) => instanceId));
  return records.flatMap(({ capacity, autoScalingGroup }) => {
    const group = groups.find(({ AutoScalingGroupName }) => AutoScalingGroupName === autoScalingGroup);
    const { DesiredCapacity: desired = 0, Instances = [] } = group ?? {};
    const members = Instances.filter(({ LifecycleState = '' }) => /^(Pending|InService)/.test(LifecycleState));
    const launched = sum(members.map(({ WeightedCapacity = 1 }) => Number(WeightedCapacity)));
    const unjoined = members.map(({ InstanceId = '' }) => InstanceId).filter((id) => !registered.has(id));
    const notes: Note[] = [];
    // Both are routine for a few minutes, and Auto Scaling does not say since when. So they are only notices.
    if (launched < desired) {
      const activities = `aws autoscaling describe-scaling-activities --auto-scaling-group-name ${shellWord(autoScalingGroup)}`;
      notes.push({
        severity: 'notice',
        message: `The Auto Scaling group of ${capacity} has launched ${launched} of the desired ${desired}.`,
        instanceIds: [],
        remedy: { purpose: 'If that lasts', command: `${activities} --max-items 3${profileAndRegion(selection)}` },
      });
    }
    if (unjoined.length > 0) {
      notes.push({
        severity: 'notice',
        message: `It was launched for ${capacity}, and has not joined the cluster. That takes a few minutes.`,
        instanceIds: unjoined,
        remedy: { purpose: 'If it takes longer', command: `ecs-hpc doctor --capacity ${capacity}${accountFlags}` },
      });
    }
    return notes;
  });
}
