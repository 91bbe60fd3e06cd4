import { REGISTRY_PORT } from '../../../lib/model/names';

/** SSH, Docker's two and the ECS agent's two. Any value of the setting replaces them. */
const ECS_DEFAULTS = [22, 2375, 2376, 51678, 51679];

/** The value of `ECS_RESERVED_PORTS` that reserves what `setting` does, and the registry's port as well. */
export function withRegistryPort(setting = ''): string {
  const theirs = portsIn(setting);
  return JSON.stringify([...new Set([...(theirs.length > 0 ? theirs : ECS_DEFAULTS), REGISTRY_PORT])]);
}

/** Like the ECS agent, it reads a JSON array, ignores what follows, and finds no ports in anything else. */
function portsIn(setting: string): number[] {
  try {
    const entries: unknown[] = JSON.parse(/^\s*\[.*?\]/.exec(setting)?.[0] ?? '[]');
    return entries.filter(
      (port): port is number => Number.isInteger(port) && Number(port) > 0 && Number(port) < 65_536,
    );
  } catch {
    return [];
  }
}
