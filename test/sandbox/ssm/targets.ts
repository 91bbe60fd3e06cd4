import { ApiError } from '../api';
import type { Instance } from '../node/instance';

/* Targets and rate controls, which Run Command and State Manager share. */

const invalid = (message: string) => new ApiError('ValidationException', message);

/** A count, or a percentage of `total`. */
export function share(figure: string, total: number): number {
  if (!/^\d+%?$/.test(figure)) throw invalid(`${figure} is neither a number nor a percentage.`);
  return figure.endsWith('%') ? Math.floor((Number.parseInt(figure, 10) * total) / 100) : Number(figure);
}

/** Keys from the SDK's `Target` and `InstanceInformationStringFilter`. */
export function matches(instance: Instance, { Key, Values }): boolean {
  if (Key.startsWith('tag:')) return Values.includes(instance.tags[Key.slice('tag:'.length)]);
  const known = {
    InstanceIds: [instance.id, '*'],
    'tag-key': Object.keys(instance.tags),
    PingStatus: [instance.ssmConnected ? 'Online' : 'ConnectionLost'],
  };
  if (!Object.hasOwn(known, Key)) throw invalid(`The sandbox does not know the key ${Key}.`);
  return known[Key].some((value) => Values.includes(value));
}
