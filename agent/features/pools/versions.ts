import type { Version } from './ports';
import type { Target } from './schemas';

/* Which of a pool's versions on the machine is which. */

export const isRetired = ({ phase }: Version) => phase === 'retired' || phase === 'detached';

/** The one that new tasks get, or would get if its links were there. */
export function offeredVersion(versions: readonly Version[]): Version | undefined {
  const loaded = versions.filter(({ phase }) => phase === 'loaded').sort((a, b) => b.generation - a.generation);
  return loaded.find(({ published }) => published) ?? loaded.find(({ served, superseded }) => served && !superseded);
}

export function versionOf(target: Target | undefined, versions: readonly Version[]): Version | undefined {
  return versions.find((version) => version.generation === target?.generation && !isRetired(version));
}
