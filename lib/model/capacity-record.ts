import type { FeatureVerb } from './features';
import type { CORE_VERBS } from './verbs/core';

type VerbName = ((typeof CORE_VERBS)[number] | FeatureVerb)['name'];

/**
 * The name of each verb's SSM document. A capacity lacks those of the features that it does not have, and a later
 * stack may have others. The known verbs are spelt out so that the release check notices if one goes.
 */
export interface DocumentNames extends Readonly<Partial<Record<VerbName, string>>> {
  readonly [verb: string]: string | undefined;
}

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
  /** The `revision` of the stack's spec. Nodes report its `revisionDigest`. */
  readonly revision?: string;
  /** The id of the State Manager association. Absent where deploys do not reach running nodes. */
  readonly association?: string;
  /** As in the spec. */
  readonly persistedPath?: string;
  /** The names of the stack's own claims, such as `pool:weights`, which cannot be persisted. */
  readonly standingNames?: readonly string[];
}

/** The folder of a cluster's records. Each is named after its capacity. */
export function capacityRecordsPath(cluster: string): string {
  return `/ecs-hpc/${cluster}/capacities`;
}
