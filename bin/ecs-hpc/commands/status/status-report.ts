import type { NodeStatus } from '../../../../lib/model/features';
import type { Failure } from '../../output/failure';
import { byCapacityAndId, type EcsView, type Fleet, type Instance, type Target } from '../../fleet/select/targets';
import { layOutMemory, type MemoryLayout } from './memory-layout';
import { whyNoStatus } from '../../fleet/replies/other-releases';
import type { Report } from '../../output/report';
import {
  type Answer,
  exitCodeOf,
  type InstanceResult,
  overallOutcome,
  resultFor,
  resultOf,
  resultOfStray,
} from '../../fleet/instance-result';
import type { Selection } from '../../fleet/select/selection';
import { cpuMaps } from './cpu/core-map';
import { fleetTables } from './attribute-tables';
import { nodeTables, statusText } from './node-tables';
import type { Style } from '../../output/style';
import { count } from '../../output/words';

/** One entry of `instances` in the JSON of `status`. */
export interface InstanceStatus extends InstanceResult {
  readonly ecs?: EcsView;
  readonly node?: NodeStatus;
  /** The node runs another build of the agent than the stack installs. */
  readonly agentOutdated?: boolean;
  /** Its group would launch it differently today. Absent where there is no telling. */
  readonly launchOutdated?: boolean;
  readonly memory?: MemoryLayout;
  /** In place of `node`, where the nodes were not asked. */
  readonly attributes?: Instance['attributes'];
}

export interface Survey {
  readonly selection: Selection;
  readonly fleet: Fleet;
  /** Absent where the nodes were not asked. */
  readonly answers?: readonly Answer[];
  readonly isOutdated?: (target: Target) => boolean | Failure;
  readonly now: number;
  /** Whether to draw each node's CPUs. */
  readonly cpus?: boolean;
}

function statusOf(answer: Answer): InstanceStatus {
  const { instance, commandId, reply } = answer;
  const { ecs, record } = instance;
  const node = reply?.status;
  if (node) {
    const agentOutdated = node.agent.build !== record.agentBuild;
    return { ...resultOf(answer), ecs, node, agentOutdated, memory: layOutMemory(node, ecs) };
  }
  const failure = answer.failure ?? whyNoStatus(answer.reply);
  return { ...resultOf({ instance, commandId, failure }), ecs, unreadable: reply?.unreadable };
}

function statusFromEcs(target: Target): InstanceStatus {
  const { ecs, attributes } = target;
  return { ...resultFor(target, 'done', 'as ECS last heard; the node was not asked'), ecs, attributes };
}

export function statusReport({ selection, fleet, answers, isOutdated, now, cpus }: Survey, style: Style): Report {
  const flagged = (target: Target, status: InstanceStatus): InstanceStatus => {
    const verdict = isOutdated?.(target);
    return typeof verdict === 'boolean' ? { ...status, launchOutdated: verdict } : status;
  };
  const instances: InstanceStatus[] = [
    ...(answers?.map((answer) => flagged(answer.instance, statusOf(answer))) ??
      fleet.targets.map((target) => flagged(target, statusFromEcs(target)))),
    ...fleet.strays.map((stray) => ({ ...resultOfStray(stray), ecs: stray.instance.ecs })),
  ].sort(byCapacityAndId);
  const capacities = fleet.records
    .filter(({ capacity }) => !selection.instanceIds || instances.some((instance) => instance.capacity === capacity))
    .map(({ capacity, version, documents, ...rest }) => ({ name: capacity, ...rest }))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  const names = capacities.map(({ name }) => name);
  const all = count(instances.length, 'instance');
  const message = answers
    ? `${instances.filter(({ node }) => node).length} of ${all} answered.`
    : `${all}, from ECS's attributes. To ask the nodes themselves, pass --instance ID or --nodes.`;
  const source = answers ? 'nodes' : 'attributes';
  const { cluster } = selection;
  return {
    exitCode: exitCodeOf(instances),
    json: { outcome: overallOutcome(instances), message, command: 'status', cluster, source, capacities, instances },
    text: [
      statusText({ cluster, capacities: names, instances, now }, style, answers ? nodeTables : fleetTables),
      ...(answers ? [] : [message]),
      ...(cpus ? cpuMaps(instances, style) : []),
    ].join('\n\n'),
  };
}
