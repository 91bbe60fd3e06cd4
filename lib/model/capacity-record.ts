export const DOCUMENT_VERBS = ['status', 'reserve', 'release', 'retire', 'upgrade'] as const;
/** Only a capacity with pools has these. */
export const POOL_VERBS = ['pool-create', 'pool-resize', 'pool-refresh', 'pool-delete', 'pool-cancel'] as const;
export type PoolVerb = (typeof POOL_VERBS)[number];
/** Only a capacity that lends instances has these. */
export const PARTITION_VERBS = ['partition-assign', 'partition-release'] as const;
export type PartitionVerb = (typeof PARTITION_VERBS)[number];
export type DocumentVerb = (typeof DOCUMENT_VERBS)[number] | PoolVerb | PartitionVerb;
export type DocumentNames = Readonly<Partial<Record<DocumentVerb, string>>>;

export const CAPACITY_RECORD_VERSION = 1;

/** The JSON in a capacity's SSM parameter: how the CLI finds its way from a cluster name. */
export interface CapacityRecord {
  readonly version: typeof CAPACITY_RECORD_VERSION;
  readonly capacity: string;
  readonly autoScalingGroup: string;
  readonly logGroup: string;
  /** The build of the agent that the stack installs, as `NodeStatus.agent.build` reports it. */
  readonly agentBuild: string;
  readonly documents: DocumentNames;
}

/** The folder of a cluster's records. Each is named after its capacity. */
export function capacityRecordsPath(cluster: string): string {
  return `/ecs-hpc/${cluster}/capacities`;
}
