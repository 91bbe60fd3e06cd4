import { checkName } from '../../../../lib/model/names';
import { InputError, quote } from '../../../../lib/model/quantities';
import { type Limit, parseLimit } from './limits';

export interface CommonOptions {
  readonly cluster?: string;
  readonly capacity?: string;
  readonly instance?: readonly string[];
  readonly profile?: string;
  readonly region?: string;
  readonly dryRun?: boolean;
  readonly maxConcurrency?: string;
  readonly maxErrors?: string;
}

/** Which instances a run is about, and how to reach their account. */
export interface Selection {
  readonly cluster: string;
  /** Given to ECS in place of the name, so that credentials for another account match nothing. */
  readonly clusterArn?: string;
  readonly capacity?: string;
  readonly instanceIds?: readonly string[];
  readonly profile?: string;
  readonly region?: string;
  /** How many instances may be working on a command at once. */
  readonly maxConcurrency?: Limit;
  /** How many may refuse or fail a change before it is sent to no more. */
  readonly maxErrors?: Limit;
}

const INSTANCE_ID = /^i-(?:[0-9a-f]{8}|[0-9a-f]{17})$/;
const CLUSTER = /^(?:arn:[a-z-]+:ecs:([a-z0-9-]+):\d{12}:cluster\/)?([\w-]{1,255})$/;

function parseInstanceIds(values: readonly string[]): string[] {
  const ids = values.flatMap((value) => value.split(/[\s,]+/)).filter((id) => id !== '');
  // An unset shell variable must not widen a change to the whole capacity.
  if (ids.length === 0) throw new InputError('--instance is empty; give ids such as i-0123456789abcdef0');
  const bad = ids.find((id) => !INSTANCE_ID.test(id));
  if (bad !== undefined) {
    throw new InputError(`instance ${quote(bad)} is not an EC2 instance id; write it like i-0123456789abcdef0`);
  }
  return [...new Set(ids)];
}

export function parseSelection(options: CommonOptions): Selection {
  if (!options.cluster) throw new InputError('no cluster was given; pass --cluster NAME or set ECS_HPC_CLUSTER');
  const [, arnRegion, cluster] = CLUSTER.exec(options.cluster) ?? [];
  if (cluster === undefined) {
    throw new InputError(
      `cluster ${quote(options.cluster)} is neither a cluster's name nor its ARN; \`aws ecs list-clusters\` shows them`,
    );
  }
  if (options.region !== undefined && !/^[a-z]+(-[a-z]+)+-\d+$/.test(options.region)) {
    throw new InputError(`region ${quote(options.region)} is not a region; write it like us-east-1`);
  }
  if (arnRegion && options.region && arnRegion !== options.region) {
    throw new InputError(`the cluster's ARN is in ${arnRegion}, but --region is ${options.region}; leave --region out`);
  }
  return {
    cluster,
    clusterArn: arnRegion && options.cluster,
    capacity: options.capacity === undefined ? undefined : checkName('capacity', options.capacity),
    instanceIds: options.instance && parseInstanceIds(options.instance),
    profile: options.profile,
    region: options.region ?? arnRegion,
    maxConcurrency: parseLimit('--max-concurrency', options.maxConcurrency, 1),
    maxErrors: parseLimit('--max-errors', options.maxErrors, 0),
  };
}

/** The cluster as ECS is told it. */
export function clusterOf({ cluster, clusterArn }: Selection): string {
  return clusterArn ?? cluster;
}

/** A change never defaults to the whole cluster. */
export function parseChangeSelection(options: CommonOptions): Selection {
  if (options.capacity === undefined && options.instance === undefined) {
    throw new InputError('a change needs --capacity NAME or --instance ID; `ecs-hpc status` lists both');
  }
  return parseSelection(options);
}
