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
  const machine = new HostPools(host, region);
  await mountLinks(host);
  const state = ports.readState();
  await machine.sweepDisk((name) => desiredPool(state, spec, name)?.current);
  if (spec.liveIpcNamespaces || standing.some(([, { ipcNamespace }]) => ipcNamespace)) await installIpcRuntime(host);

  for (const [name, definition] of standing) {
    // A refresh outlasts a reboot.
    await loadStanding(machine, name, desiredPool(state, spec, name)?.current ?? { generation: 0, definition });
  }
}

async function loadStanding(machine: HostPools, name: string, target: Target): Promise<void> {
  const versions = () => machine.versions().filter((version) => version.name === name);
  // An operator may run a failed boot again.
  if (offeredVersion(versions())) return;
  await discard(machine, name);

  const started = performance.now();
  let reported = started;
  const onProgress = (progress?: LoadProgress) => {
    if (!progress || performance.now() - reported < REPORT_EVERY_MS) return;
    reported = performance.now();
    logBoot(`loading pool "${name}": ${describeProgress(progress)}`);
  };
  logBoot(`loading pool "${name}"`);
  const begun = machine.begin(name, target);
  await machine.load(begun, { onProgress });

  const version = versions().find(({ id }) => id === begun.id);
  if (version?.phase !== 'loaded') {
    await discard(machine, name);
    throw new Error(`cannot load pool "${name}": ${version?.failure}`);
  }
  machine.publish(version);
  logBoot(`loaded pool "${name}" in ${formatDuration(performance.now() - started)}`);
}

/** No task has been given these, so they have no users to wait for. */
async function discard(machine: HostPools, name: string): Promise<void> {
  for (const version of machine.versions().filter((each) => each.name === name && !each.served)) {
    await machine.detach(version);
    await machine.forget(version);
  }
}
