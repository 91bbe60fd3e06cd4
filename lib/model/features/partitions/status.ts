export interface PartitionStatus {
  readonly name: string;
  readonly kind: 'dedicated' | 'lent';
  /** `assigning` until ECS has the attribute and a placeholder keeps the instance from scale-in. */
  readonly state: 'assigning' | 'active';
  readonly issuedAt?: string;
  readonly expiresAt?: string;
  /** How many tasks are not the partition's. Those of DAEMON services do not count. */
  readonly foreignTaskCount: number;
  /** The first few of them. */
  readonly foreignTasks: readonly { readonly taskId: string; readonly family: string }[];
}

/** What a person should know of an instance's partition. */
export function partitionSentences(status: PartitionStatus | undefined): string[] {
  if (!status) return [];
  const { name, kind, state, expiresAt, foreignTaskCount, foreignTasks } = status;
  // The CLI shows this for a later agent too.
  if (!['dedicated', 'lent'].includes(kind) || !['assigning', 'active'].includes(state)) {
    return [`In partition "${name}": ${kind}, ${state}.`];
  }
  const loan = `${state === 'active' ? 'Lent' : 'Being lent'} to partition "${name}" until ${expiresAt ?? 'released'}.`;
  const named = foreignTasks.map(({ family, taskId }) => `${family} (${taskId})`);
  if (foreignTaskCount > named.length) named.push(`${foreignTaskCount - named.length} more`);
  const how = kind === 'lent' ? 'started before the loan or with no constraint' : 'placed by a launch type or by name';
  return [
    kind === 'lent' ? loan : `Dedicated to partition "${name}".`,
    ...(named.length > 0 ? [`Tasks from outside the partition, ${how}: ${named.join(', ')}.`] : []),
  ];
}
