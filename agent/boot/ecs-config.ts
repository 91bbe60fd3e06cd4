import { agentAttributeNames } from '../../lib/model/attributes';
import { LOCAL_PLACEHOLDER_IMAGE, MAX_ATTRIBUTES } from '../../lib/model/names';
import { partitionAttributes } from '../../lib/model/partitions';
import { type Amounts, formatAmount, quote, RESOURCES } from '../../lib/model/quantities';
import { fixedAttributes, MAX_RESERVED_MEMORY_SETTING, type NodeSpec, standingHolders } from '../../lib/model/spec';
import { withRegistryPort } from '../registry/reserved-ports';

/*
 * Our settings go in a block at the end of /etc/ecs/ecs.config, where the last line for a name wins.
 * The user's own lines stay as they are, so that merging again gives the same result.
 */

const BEGIN = '# BEGIN cdk-ecs-hpc: written at each boot from the lines outside this block';
const END = '# END cdk-ecs-hpc';
const OUR_BLOCK = /^# BEGIN cdk-ecs-hpc[\s\S]*?^# END cdk-ecs-hpc\n?/gm;

type Settings = ReadonlyMap<string, string>;

/** Reads the file as ecs-init does: `NAME=value` on trimmed lines, with no quoting. */
export function parseEcsConfig(text: string): Settings {
  const lines = text.split('\n').map((line) => /^(\w+)=(.*)$/.exec(line.trim()));
  return new Map(lines.flatMap((match) => (match ? [[match[1] ?? '', match[2] ?? '']] : [])));
}

export function reservedMemoryOf(settings: Settings): number {
  const text = settings.get('ECS_RESERVED_MEMORY') || '0';
  if (/^\d+$/.test(text)) return Number(text);
  throw new Error(
    `ECS_RESERVED_MEMORY is ${quote(text)}, which the ECS agent would read as 0; give MiB as a bare number`,
  );
}

export function mergeEcsConfig(text: string, spec: NodeSpec, hostSize: Amounts): string {
  const theirText = text.replace(OUR_BLOCK, '');
  const theirs = parseEcsConfig(theirText);
  const reservedMemory = mergedReservedMemory(theirs, spec, hostSize);
  const ours = {
    ECS_CLUSTER: checkedCluster(theirs, spec),
    ECS_RESERVED_MEMORY: reservedMemory,
    ECS_INSTANCE_ATTRIBUTES: JSON.stringify(mergedAttributes(theirs, spec)),
    ECS_AWSVPC_BLOCK_IMDS: theirs.get('ECS_AWSVPC_BLOCK_IMDS') || 'true',
    ...(spec.placeholder.image === LOCAL_PLACEHOLDER_IMAGE && { ECS_EXCLUDE_UNTRACKED_IMAGE: keptImages(theirs) }),
    ...(spec.placeholder.served && { ECS_RESERVED_PORTS: withRegistryPort(theirs.get('ECS_RESERVED_PORTS')) }),
  };
  const block = [BEGIN, ...Object.entries(ours).map(([name, value]) => `${name}=${value}`), END];
  return `${theirText}${/(^|\n)$/.test(theirText) ? '' : '\n'}${block.join('\n')}\n`;
}

function checkedCluster(theirs: Settings, { cluster }: NodeSpec): string {
  const given = theirs.get('ECS_CLUSTER') || cluster;
  if (given.split('/').at(-1) === cluster) return given;
  throw new Error(
    `ECS_CLUSTER is ${quote(given)}, but the agent was set up for "${cluster}"; give both the same cluster`,
  );
}

function mergedReservedMemory(theirs: Settings, spec: NodeSpec, hostSize: Amounts): number {
  const { setting, daemon = { memory: 0, cpu: 0 } } = standingHolders(spec.reservations);
  const own = reservedMemoryOf(theirs);
  if (own + setting > MAX_RESERVED_MEMORY_SETTING) {
    throw new Error(
      `ECS_RESERVED_MEMORY=${own} and ${setting} MiB of standing reservations exceed the ${MAX_RESERVED_MEMORY_SETTING} ` +
        'that the setting can hold; move your amount into the reservations prop',
    );
  }
  const standing = { memory: own + setting + daemon.memory, cpu: daemon.cpu };
  const over = RESOURCES.find((resource) => standing[resource] >= hostSize[resource]);
  if (over) {
    throw new Error(
      `standing reservations of ${formatAmount(over, standing[over])} leave nothing of this instance's ` +
        `${formatAmount(over, hostSize[over])}; reserve less, or use a larger instance type`,
    );
  }
  return own + setting;
}

function mergedAttributes(theirs: Settings, spec: NodeSpec): Record<string, string> {
  const own = parseAttributes(theirs.get('ECS_INSTANCE_ATTRIBUTES') || '{}');
  const merged = { ...own, ...fixedAttributes(spec), ...partitionAttributes(spec.partition) };
  const count = new Set([...Object.keys(own), ...agentAttributeNames(spec)]).size;
  if (count <= MAX_ATTRIBUTES) return merged;
  throw new Error(
    `ECS_INSTANCE_ATTRIBUTES and the agent's own come to ${count} attributes and ECS allows ${MAX_ATTRIBUTES}; ` +
      `remove ${count - MAX_ATTRIBUTES} of yours`,
  );
}

function parseAttributes(text: string): Record<string, string> {
  const refusal = new Error(
    `ECS_INSTANCE_ATTRIBUTES is ${quote(text)}; write a JSON object of strings with no quotes around it, like {"team":"ml"}`,
  );
  let parsed: unknown;
  try {
    parsed = JSON.parse(text);
  } catch {
    throw refusal;
  }
  const isObject = typeof parsed === 'object' && parsed !== null && !Array.isArray(parsed);
  if (!isObject || Object.values(parsed as object).some((value) => typeof value !== 'string')) throw refusal;
  return parsed as Record<string, string>;
}

function keptImages(theirs: Settings): string {
  const pulls = theirs.get('ECS_IMAGE_PULL_BEHAVIOR');
  if (pulls === 'once' || pulls === 'always') {
    throw new Error(
      `with ECS_IMAGE_PULL_BEHAVIOR=${pulls} the ECS agent stops tasks whose image is only local; ` +
        'use default or prefer-cached, or set the placeholderImage prop',
    );
  }
  return [theirs.get('ECS_EXCLUDE_UNTRACKED_IMAGE'), LOCAL_PLACEHOLDER_IMAGE].filter(Boolean).join(',');
}
