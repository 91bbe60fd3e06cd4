import { paint, type Style, table } from '../../output/style';
import { count } from '../../output/words';
import type { StatusDisplay } from './display';
import type { InstanceStatus } from './instance-status';
import { nodeTables } from './node-tables';

export interface StatusView {
  readonly cluster: string;
  readonly capacities: readonly string[];
  readonly instances: readonly InstanceStatus[];
  readonly now: number;
  readonly displays: readonly StatusDisplay[];
}

/** A section for each capacity. */
export function statusText(
  { cluster, capacities, instances, now, displays }: StatusView,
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
      return section(`Capacity ${name}`, members);
    }),
    ...(others.length > 0 ? section('Elsewhere', others) : []),
  ];
  return blocks.join('\n\n') || `Cluster ${cluster} has no capacities. Deploy an HpcCapacity or a NodeAgent into it.`;
}
