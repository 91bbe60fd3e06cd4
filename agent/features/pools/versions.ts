import type { Version } from './ports';
import type { DesiredPool, Target } from './schemas';

/* Which of a pool's versions on the machine is which. */

export const isRetired = ({ phase }: Version) => phase === 'retired' || phase === 'detached';

export const labelOf = (target: Target | undefined) => target?.definition.source?.version;

/** The one that new tasks get, or would get if its links were there. */
export function offeredVersion(versions: readonly Version[], desired?: DesiredPool): Version | undefined {
  const loaded = versions.filter(({ phase }) => phase === 'loaded').sort((a, b) => b.generation - a.generation);
  const served = loaded.filter(({ served, superseded }) => served && !superseded);
  // After a rollback the newest is not the current one, and only the state knows that.
  const isKept = (version: Version) => desired?.kept?.some(({ generation }) => generation === version.generation);
  return (
    loaded.find(({ published }) => published) ??
    versionOf(desired?.current, served) ??
    served.find((version) => !isKept(version))
  );
}

export function versionOf(target: Target | undefined, versions: readonly Version[]): Version | undefined {
  return versions.find((version) => version.generation === target?.generation && !isRetired(version));
}

export const targetIn = ({ generation, definition, fromStack }: Target): Target => ({
  generation,
  definition,
  fromStack,
});
