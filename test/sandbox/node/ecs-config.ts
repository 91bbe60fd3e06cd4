const MAX_UINT16 = 65_535;

/** `ecs.config` as ecs-init reads it: the last assignment wins, and nothing is unquoted (its `getEnvVars`). */
export function settingsIn(text: string): Record<string, string> {
  const assignments = text.split('\n').map((line) => /^([^=]+)=(.*)$/.exec(line.trim()));
  return Object.fromEntries(assignments.filter(Boolean).map(([, name, value]) => [name, value]));
}

/** What the ECS agent registers (its ecs_client.go and config/parse.go). */
export function registrationFrom(text: string, memTotalKiB: number, cpus: number) {
  const { ECS_CLUSTER, ECS_RESERVED_MEMORY = '', ECS_INSTANCE_ATTRIBUTES = '' } = settingsIn(text);
  // What does not parse as a uint16 is logged and taken as 0.
  const reserved =
    /^\d+$/.test(ECS_RESERVED_MEMORY) && Number(ECS_RESERVED_MEMORY) <= MAX_UINT16 ? Number(ECS_RESERVED_MEMORY) : 0;
  const memory = Math.floor(memTotalKiB / 1024) - reserved;
  if (memory < 0) throw new Error(`ECS_RESERVED_MEMORY is ${reserved} MiB, more than the instance has`);
  return {
    cluster: ECS_CLUSTER?.split('/').pop() || 'default',
    memory,
    cpu: cpus * 1024,
    attributes: attributesIn(ECS_INSTANCE_ATTRIBUTES),
  };
}

function attributesIn(setting: string): Record<string, string> {
  try {
    const attributes = JSON.parse(setting || '{}');
    if (Object.values(attributes).every((value) => typeof value === 'string')) return attributes;
  } catch {
    // Reported below.
  }
  throw new Error(`ECS_INSTANCE_ATTRIBUTES must be a JSON object of strings, not ${setting}`);
}
