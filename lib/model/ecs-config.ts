import { InputError, quote } from './quantities';

/* Reads /etc/ecs/ecs.config. Synthesis and the boot share this, so that they refuse the same values. */

export type EcsSettings = ReadonlyMap<string, string>;

/** Reads the file as ecs-init does: `NAME=value` on trimmed lines, with no quoting. The last line for a name wins. */
export function parseEcsConfig(text: string): EcsSettings {
  const lines = text.split('\n').map((line) => /^(\w+)=(.*)$/.exec(line.trim()));
  return new Map(lines.flatMap((match) => (match ? [[match[1] ?? '', match[2] ?? '']] : [])));
}

/** A value without the quotes and the comment that a shell would drop. Only for settings that the agent writes again. */
export function meantValue(settings: EcsSettings, name: string): string {
  return /^(["']?)(.*?)\1(?:\s+#[^"]*)?$/.exec(settings.get(name)?.trim() ?? '')?.[2] ?? '';
}

export function reservedMemoryOf(settings: EcsSettings): number {
  const text = meantValue(settings, 'ECS_RESERVED_MEMORY') || '0';
  if (/^\d+$/.test(text)) return Number(text);
  throw new InputError(
    `ECS_RESERVED_MEMORY is ${quote(text)}, which the ECS agent would read as 0; give MiB as a bare number`,
  );
}

export function attributesOf(settings: EcsSettings): Record<string, string> {
  const text = meantValue(settings, 'ECS_INSTANCE_ATTRIBUTES') || '{}';
  const refusal = new InputError(
    `ECS_INSTANCE_ATTRIBUTES is ${quote(text)}; write one JSON object of strings, like {"team":"ml"}, ` +
      'and in a shell command put single quotes around it',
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

/** The cluster's name or ARN, as the settings give it. */
export function checkedCluster(settings: EcsSettings, cluster: string): string {
  const given = meantValue(settings, 'ECS_CLUSTER') || cluster;
  if (given.split('/').at(-1) === cluster) return given;
  throw new InputError(
    `ECS_CLUSTER is ${quote(given)}, but the agent was set up for "${cluster}"; give both the same cluster`,
  );
}
