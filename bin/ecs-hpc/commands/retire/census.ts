import type { AutoScalingGroup } from '@aws-sdk/client-auto-scaling';
import { ATTRIBUTES } from '../../../../lib/model/names';
import { sum } from '../../../../lib/model/quantities';
import { type Instance, isLeaving } from '../../fleet/select/targets';

/* How many nodes are out of service. It is counted afresh from AWS each time, so a second run picks up where one left off. */

/** One capacity, as Auto Scaling and ECS show it now. */
export interface CapacityView {
  readonly group?: AutoScalingGroup;
  readonly instances: readonly Instance[];
}

/** What the run itself knows, which AWS's reads may not show for minutes. */
export interface RunKnowledge {
  /** The instances that took the retirement, or may have. */
  readonly retired: ReadonlySet<string>;
  /** Those that ECS listed at first. A later one serves only once it is ready. */
  readonly veterans: ReadonlySet<string>;
  readonly replaces: boolean;
}

export interface Census {
  /** The instances that are not gone. */
  readonly present: ReadonlySet<string>;
  /** Those of them that are draining or retiring. */
  readonly leaving: ReadonlySet<string>;
  /** How many count against the limit: those that are leaving, and those whose replacement has not joined. */
  readonly out: number;
}

function censusOfOne({ group, instances }: CapacityView, { retired, veterans, replaces }: RunKnowledge) {
  const members = (group?.Instances ?? []).filter(({ LifecycleState }) => LifecycleState !== 'Terminated');
  // ECS can go on listing a terminated instance, as disconnected.
  const connected = instances.filter(({ ecs }) => ecs?.agentConnected).map(({ instanceId }) => instanceId);
  const present = new Set([...members.map(({ InstanceId = '' }) => InstanceId), ...connected]);
  const shownLeaving = instances.filter(isLeaving).map(({ instanceId }) => instanceId);
  const leaving = new Set([...shownLeaving, ...retired].filter((instanceId) => present.has(instanceId)));

  const hasJoined = ({ instanceId, ecs, attributes = {} }: Instance) =>
    attributes[ATTRIBUTES.leaving] !== 'joining' &&
    (veterans.has(instanceId) || (ecs?.agentConnected && attributes[ATTRIBUTES.state] === 'ready'));
  const joined = new Set(instances.filter(hasJoined).map(({ instanceId }) => instanceId));
  const serving = members.filter(
    ({ InstanceId = '', LifecycleState }) =>
      LifecycleState === 'InService' && joined.has(InstanceId) && !leaving.has(InstanceId),
  );
  const { DesiredCapacity: desired = 0, MinSize: minimum = 0 } = group ?? {};
  // A group at its minimum cannot shrink, so it replaces a node though nobody asked.
  const missing =
    replaces || desired <= minimum ? desired - sum(serving.map((each) => Number(each.WeightedCapacity ?? 1))) : 0;
  return { present, leaving, out: Math.max(leaving.size, missing) };
}

export function takeCensus(views: readonly CapacityView[], knowledge: RunKnowledge): Census {
  const each = views.map((view) => censusOfOne(view, knowledge));
  return {
    present: new Set(each.flatMap(({ present }) => [...present])),
    leaving: new Set(each.flatMap(({ leaving }) => [...leaving])),
    out: sum(each.map(({ out }) => out)),
  };
}

/** Those of the queue that may go now. One that is leaving already takes no more room. */
export function nextToGo<T extends Instance>(queue: readonly T[], { leaving, out }: Census, limit: number): T[] {
  const isOut = ({ instanceId }: T) => leaving.has(instanceId);
  return [...queue.filter(isOut), ...queue.filter((each) => !isOut(each)).slice(0, Math.max(limit - out, 0))];
}
