import * as fs from 'node:fs';
import { describeError, NewerFormatError } from '../errors';
import { readIfPresent, writeAtomically } from '../host/files';
import { parseVersioned } from '../host/stored-file';
import { EMPTY_STATE, STATE_VERSION, State } from './state';
import { Store } from './store';

/** Opens the state file. A damaged one is kept under another name; one from a later release throws. */
export function openStore(file: string, now: number): Store {
  const write = (state: State) => writeAtomically(file, `${JSON.stringify(state)}\n`);
  const text = readIfPresent(file);
  if (text === undefined) return new Store(EMPTY_STATE, write);
  try {
    return new Store(parseVersioned(file, text, STATE_VERSION, State), write);
  } catch (error) {
    if (error instanceof NewerFormatError) throw error;
    const kept = `${file}.damaged-${now}`;
    fs.renameSync(file, kept);
    const message = `the state file was damaged (${describeError(error)}) and is kept as ${kept}; running placeholders stay`;
    const store = new Store(EMPTY_STATE, write);
    store.remember({ ...EMPTY_STATE, forgottenUpTo: now, damage: { at: now, message } });
    store.flush();
    return store;
  }
}
