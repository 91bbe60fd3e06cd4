import { type Comparison, differencesInAttributes, differencesInStatuses } from '../../fleet/convergence/differences';
import {
  judgeAgainstStack,
  reportInAttributes,
  reportInStatus,
  type SelfReport,
} from '../../fleet/convergence/verdict';
import {
  type Answer,
  exitCodeOf,
  overallOutcome,
  resultFor,
  resultOf,
  resultOfFailure,
} from '../../fleet/instance-result';
import { whyNoStatus } from '../../fleet/replies/other-releases';
import type { Selection } from '../../fleet/select/selection';
import { byCapacityAndId, type Fleet, type Target } from '../../fleet/select/targets';
import type { Failure } from '../../output/failure';
import type { Report } from '../../output/report';
import type { Style } from '../../output/style';
import { count } from '../../output/words';
import { attributeTables } from './attribute-tables';
import type { StatusDisplay, StatusSection } from './display';
import type { InstanceStatus } from './instance-status';
import { layOutMemory } from './memory-layout';
import { nodeTables } from './node-tables';
import { type PersistedStatus, persistedBlocks } from './persisted';
import { statusText } from './status-text';

export interface StatusInput {
  readonly selection: Selection;
  readonly fleet: Fleet;
  /** Absent where the nodes were not asked. */
  readonly answers?: readonly Answer[];
  readonly isOutdated?: (target: Target) => boolean | Failure;
  readonly persisted?: ReadonlyMap<string, PersistedStatus>;
  readonly now: number;
  readonly displays: readonly StatusDisplay[];
  readonly comparisons?: readonly Comparison[];
  /** Those that were asked for. */
  readonly sections?: readonly StatusSection[];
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

export function statusReport(
  {
    selection,
    fleet,
    answers,
    isOutdated,
    persisted = new Map(),
    now,
    displays,
    comparisons = [],
    sections = [],
  }: StatusInput,
  style: Style,
): Report {
  const flagged = (target: Target, status: InstanceStatus, report: SelfReport): InstanceStatus => {
    const verdict = isOutdated?.(target);
    const launchOutdated = typeof verdict === 'boolean' ? verdict : undefined;
    const stack = judgeAgainstStack(target, report, launchOutdated);
    return { ...status, stack, launchOutdated, launchUnknown: report.convergence?.launchUnknown };
  };
  const differences = answers
    ? differencesInStatuses(answers, comparisons)
    : differencesInAttributes(fleet.targets, comparisons);
  const instances: InstanceStatus[] = [
    ...(answers?.map((answer) => flagged(answer.instance, statusOf(answer), reportInStatus(answer.reply))) ??
      fleet.targets.map((target) => flagged(target, statusFromEcs(target), reportInAttributes(target)))),
    ...fleet.nonTargets.map((nonTarget) => ({ ...resultOfFailure(nonTarget), ecs: nonTarget.instance.ecs })),
  ].sort(byCapacityAndId);
  const capacities = fleet.records
    .filter(({ capacity }) => !selection.instanceIds || instances.some((instance) => instance.capacity === capacity))
    .map(({ capacity, version, documents, ...rest }) => ({
      name: capacity,
      ...rest,
      persisted: persisted.get(capacity),
    }))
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
    json: {
      outcome: overallOutcome(instances),
      message,
      command: 'status',
      cluster,
      source,
      capacities,
      differences,
      instances,
    },
    text: [
      statusText(
        { cluster, capacities: names, instances, differences, now, displays },
        style,
        answers ? nodeTables : attributeTables,
      ),
      ...persistedBlocks(persisted, style),
      ...(answers ? [] : [message]),
      ...sections.flatMap(({ draw }) => draw(instances, style)),
    ].join('\n\n'),
  };
}
