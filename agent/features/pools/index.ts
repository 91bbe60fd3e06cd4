import type { PoolsSpecPart } from '../../../lib/model/features/pools';
import { POOL_CLAIM_OWNER } from '../../../lib/model/features/pools/spec';
import type { Module } from '../../core/modules/module';
import { bootPools, preparePoolRuntime } from './boot';
import { followPools, poolsSpecOf } from './follow';
import { HostPools } from './host/versions';
import { PERSISTED_POOLS } from './persisted';
import { Pools } from './reconciler';
import { PoolsSpecPartSchema, PoolsStatePart } from './schemas';
import { poolHandlers } from './submit';

export type { PoolsStatePart };

/** An S3 loader's cgroup, or the parent of a loader container's. */
export const LOADER_CGROUPS = /^ecs[-_]hpc[-_]pool\./;

export const POOLS: Module<PoolsSpecPart, PoolsStatePart> = {
  name: POOL_CLAIM_OWNER,
  spec: PoolsSpecPartSchema,
  state: PoolsStatePart,
  follow: followPools,
  persisted: PERSISTED_POOLS,
  boot: { devices: preparePoolRuntime, data: bootPools },
  start(ports, { host }) {
    const spec = poolsSpecOf(ports.spec, ports.launched, ports.state.read());
    if (!spec) return { handlers: poolHandlers(ports, undefined) };
    const pools = new Pools(ports, spec, new HostPools(host, ports.spec.region));
    return {
      part: pools,
      handlers: poolHandlers(ports, pools),
      workerCgroups: LOADER_CGROUPS,
      numaNodesOf: (name) => pools.numaNodesOf(name),
    };
  },
};
