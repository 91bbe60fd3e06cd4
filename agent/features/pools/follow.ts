import type { PoolsSpecPart } from '../../../lib/model/features/pools';
import { type PoolsSpec, reservationNameOf } from '../../../lib/model/features/pools/spec';
import { onlyAtLaunch } from '../../core/convergence/plan';
import type { HeldBack } from '../../core/modules/module';
import { type PoolsState, standingPool } from './desired';

export const NO_POOLS: PoolsSpec = { standing: {} };

/** The runtime is installed at boot, since that restarts Docker. */
export const needsIpcRuntime = ({ standing, liveIpcNamespaces }: PoolsSpec) =>
  liveIpcNamespaces === true || Object.values(standing).some(({ ipcNamespace }) => ipcNamespace);

/** A running node can follow every change to its pools, but for its first use of an IPC namespace. */
export function followPools(
  { pools: launched = NO_POOLS }: PoolsSpecPart,
  { pools: wanted }: PoolsSpecPart,
  { pools: before = NO_POOLS }: PoolsSpecPart,
): HeldBack<PoolsSpecPart> | undefined {
  if (!wanted || !needsIpcRuntime(wanted) || needsIpcRuntime(launched)) return undefined;
  const kept = Object.keys(wanted.standing).filter((name) => standingPool(wanted, name)?.ipcNamespace);
  const standing = Object.entries(wanted.standing).flatMap(([name, definition]) => {
    const followed = kept.includes(name) ? standingPool(before, name) : definition;
    return followed ? [[name, followed] as const] : [];
  });
  const what = kept.length > 0 ? `pool "${kept.join('", "')}"` : 'livePools.allowIpcNamespaces';
  return {
    part: { pools: { ...wanted, standing: Object.fromEntries(standing), liveIpcNamespaces: undefined } },
    lacks: [onlyAtLaunch('pool-ipc-runtime', `${what} needs the Docker runtime for IPC namespaces`)],
    keptReservations: kept.map(reservationNameOf),
  };
}

/** Nothing for a node with no pools to look after. Those that it has outlast a stack that no longer has any. */
export function poolsSpecOf(spec: PoolsSpecPart, launched: PoolsSpecPart, state: PoolsState): PoolsSpec | undefined {
  return spec.pools ?? (launched.pools || state.own.pools?.length ? NO_POOLS : undefined);
}
