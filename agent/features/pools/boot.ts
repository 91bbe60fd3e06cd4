import type { PoolsSpecPart } from '../../../lib/model/features/pools';
import { describeProgress, type LoadProgress } from '../../../lib/model/features/pools/status';
import { formatDuration } from '../../../lib/model/quantities';
import type { BootPorts } from '../../core/modules/module';
import { logBoot } from '../../platform/boot-log';
import { desiredPool } from './desired';
import { mountLinks, refuseAllPools } from './host/links';
import { installIpcRuntime } from './host/runtime';
import { HostPools } from './host/versions';
import { offeredVersion } from './plan';
import type { PoolsStatePart, Target } from './schemas';

/** If time runs out, the last line says how far the load had come. */
const REPORT_EVERY_MS = 10_000;

/** Loads the standing pools, and throws the cause if one cannot be. Live pools wait for their placeholders. */
export async function bootPools(ports: BootPorts<PoolsSpecPart, PoolsStatePart>): Promise<void> {
  const { host } = ports;
  const { pools: spec, region } = ports.spec;
  if (!spec) return refuseAllPools(host);
  const standing = Object.entries(spec.standing);
  const storage = new HostPools(host, region);
  await mountLinks(host);
  const state = ports.readState();
  await storage.sweepDisk((name) => desiredPool(state, spec, name)?.current);
  if (spec.liveIpcNamespaces || standing.some(([, { ipcNamespace }]) => ipcNamespace)) await installIpcRuntime(host);

  for (const [name, definition] of standing) {
    // A refresh outlasts a reboot.
    await loadStanding(storage, name, desiredPool(state, spec, name)?.current ?? { generation: 0, definition });
  }
}

async function loadStanding(storage: HostPools, name: string, target: Target): Promise<void> {
  const versions = () => storage.versions().filter((version) => version.name === name);
  // An operator may run a failed boot again.
  if (offeredVersion(versions())) return;
  await discard(storage, name);

  const started = performance.now();
  let reported = started;
  const onProgress = (progress?: LoadProgress) => {
    if (!progress || performance.now() - reported < REPORT_EVERY_MS) return;
    reported = performance.now();
    logBoot(`loading pool "${name}": ${describeProgress(progress)}`);
  };
  logBoot(`loading pool "${name}"`);
  const begun = storage.begin(name, target);
  await storage.load(begun, { onProgress });

  const version = versions().find(({ id }) => id === begun.id);
  if (version?.phase !== 'loaded') {
    await discard(storage, name);
    throw new Error(`cannot load pool "${name}": ${version?.failure}`);
  }
  storage.publish(version);
  logBoot(`loaded pool "${name}" in ${formatDuration(performance.now() - started)}`);
}

/** No task has been given these, so they have no users to wait for. */
async function discard(storage: HostPools, name: string): Promise<void> {
  for (const version of storage.versions().filter((each) => each.name === name && !each.served)) {
    await storage.detach(version);
    await storage.forget(version);
  }
}
