import { type PersistedEntry, readPersisted, titleOf } from '../../../lib/model/persisted';
import { type Amounts, formatMemory } from '../../../lib/model/quantities';
import { standingHolders } from '../../../lib/model/spec';
import type { Clock } from '../../platform/clock';
import { describeError } from '../../platform/errors';
import { momentOf } from '../../platform/time';
import type { Followed } from '../convergence/followed';
import type { Module } from '../modules/module';
import type { Store } from '../state/store';
import type { PersistedPort } from './parameter-store';
import { patiently } from './patience';
import { shareSetting, takeAtBoot } from './plan';

/** Long enough for some 2,400 nodes that boot together to get one call each, at the account's 40 a second. */
const PATIENCE_MS = 60_000;
/** Most of the boot's time stays for the rest of it. */
const MAX_SHARE_OF_STARTUP = 0.1;

export interface PersistedBoot extends Pick<Followed, 'spec' | 'launched'>, Pick<Clock, 'now' | 'wallClock'> {
  readonly persisted: PersistedPort;
  readonly store: Store;
  readonly hostSize: Amounts;
  /** `ECS_RESERVED_MEMORY`, without any persisted change. */
  readonly setting: number;
  /** ECS has not been told the instance's size yet. */
  readonly isFirst: boolean;
  random(): number;
  log(line: string): void;
}

/**
 * Stores the capacity's persisted changes as the node's own, and returns the MiB of each claim that go into
 * `ECS_RESERVED_MEMORY`. It never fails a boot: the daemon reads them again, and reports what the node lacks.
 */
export async function bootPersisted(ports: PersistedBoot, modules: readonly Module[]): Promise<Record<string, number>> {
  const { persisted, store, spec, launched, hostSize, setting, log } = ports;
  const { daemon } = standingHolders(launched.reservations);
  const reservable = {
    memory: hostSize.memory - setting - (daemon?.memory ?? 0),
    cpu: hostSize.cpu - (daemon?.cpu ?? 0),
  };
  try {
    const entries = await read(ports);
    const { state, refusals } = takeAtBoot(store.state, entries, { spec, reservable, now: momentOf(ports) }, modules);
    store.commit(state);
    for (const [entry, cause] of refusals) log(`cannot hold the persisted ${titleOf(entry)}: ${cause}`);
    const held = ports.isFirst ? shareSetting(state, entries, setting, reservable.memory) : {};
    for (const [name, mib] of Object.entries(held)) log(`holding ${formatMemory(mib)} for the persisted "${name}"`);
    return held;
  } catch (error) {
    log(`going on without the persisted changes in ${persisted.path}: ${describeError(error)}`);
    return {};
  }
}

async function read({ persisted, spec, now, random, log }: PersistedBoot): Promise<readonly PersistedEntry[]> {
  const forMs = Math.min(PATIENCE_MS, spec.startupTimeoutMs * MAX_SHARE_OF_STARTUP);
  const parameters = await patiently(persisted, { forMs, now, random }, () => persisted.list());
  const { entries, unreadable } = readPersisted(parameters);
  for (const { key, cause } of unreadable) log(`skipping ${persisted.path}/${key}, which ${cause}`);
  return entries;
}
