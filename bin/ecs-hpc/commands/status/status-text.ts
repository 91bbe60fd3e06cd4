import { type Difference, describeDifference, MAKE_ALIKE } from '../../fleet/convergence/differences';
import { paint, type Style, table } from '../../output/style';
import { count } from '../../output/words';
import type { StatusDisplay } from './display';
import type { InstanceStatus } from './instance-status';
import { nodeTables } from './node-tables';

export interface StatusView {
  readonly cluster: string;
  readonly capacities: readonly string[];
  readonly instances: readonly InstanceStatus[];
  readonly differences?: readonly Difference[];
  readonly now: number;
  readonly displays: readonly StatusDisplay[];
}

function remarksOn(members: readonly InstanceStatus[], differences: readonly Difference[], style: Style): string[] {
  const isOldStack = members.some(({ stack }) => stack?.reasons.some(({ code }) => code === 'outdated-stack'));
  const lines = differences.map((it) =>
    paint({ text: `Nodes differ in ${describeDifference(it)}.`, tint: 'yellow' }, style),
  );
  return [
    ...(isOldStack ? ['Its stack is of an older release: deploys do not reach its running nodes.'] : []),
    ...(lines.length > 0 ? [[...lines, `To make them alike, ${MAKE_ALIKE}.`].join('\n')] : []),
  ];
}

/** A section for each capacity. */
export function statusText(
  { cluster, capacities, instances, differences = [], now, displays }: StatusView,
  style: Style,
  tablesOf = nodeTables,
): string {
  const section = (title: string, members: readonly InstanceStatus[]) => [
    paint({ text: `${title}: ${count(members.length, 'instance')}`, tint: 'bold' }, style),
    ...tablesOf(members, displays, now)
      .filter(([, rows]) => rows.length > 0)
      .map(([head, rows]) => table(head, rows, style)),
  ];
  const others = instances.filter(({ capacity = '' }) => !capacities.includes(capacity));
  const blocks = [
    ...capacities.flatMap((name) => {
      const members = instances.filter(({ capacity }) => capacity === name);
      const own = differences.filter(({ capacity }) => capacity === name);
      return [...section(`Capacity ${name}`, members), ...remarksOn(members, own, style)];
    }),
    ...(others.length > 0 ? section('Elsewhere', others) : []),
  ];
  return blocks.join('\n\n') || `Cluster ${cluster} has no capacities. Deploy an HpcCapacity or a NodeAgent into it.`;
}
