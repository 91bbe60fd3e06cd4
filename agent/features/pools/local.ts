import type { PoolsStatusPart } from '../../../lib/model/features/pools';
import { poolOfReservation } from '../../../lib/model/features/pools/spec';
import { describePool, type PoolStatus } from '../../../lib/model/features/pools/status';
import type { CoreStatus } from '../../../lib/model/protocol';
import { subcommand } from '../../core/control/commands';
import { except, leaveOut, newestFirst } from '../../core/control/cuts';
import type { LocalModule } from '../../core/modules/local-module';

type Status = CoreStatus & PoolsStatusPart;

const oldestPools = (part: string, isCandidate: (pool: PoolStatus) => boolean) =>
  leaveOut(
    part,
    ({ pools }: Status) => newestFirst(pools?.filter(isCandidate)),
    ({ pools = [] }: Status, gone) => ({ pools: except(pools, gone) }),
  );

const poolDescriptions = leaveOut(
  'pools.description',
  ({ pools }: Status) => newestFirst(pools),
  ({ pools }: Status, gone) => ({
    pools: pools?.map((pool) => {
      const { source, sourceVersion, writable, ipcNamespace, storage, keptVersions, progress, ...essential } = pool;
      return gone.has(pool) ? essential : pool;
    }),
  }),
);

/** They hold nothing and count towards no limit. A change to a pool ends alike whether it has failed or is absent. */
const failedPools = oldestPools('pools.failed', ({ state }) => state === 'failed');

function poolLine(pool: PoolStatus): string {
  return `  pool ${pool.name}: ${describePool(pool)}${pool.failure ? `; its last change failed: ${pool.failure}` : ''}`;
}

export const POOLS_LOCAL: LocalModule<PoolsStatusPart> = {
  addCommands(program) {
    subcommand(program, 'pool').description('change the pools of this node; `status` shows their progress');
  },
  statusLines: ({ pools }) => ({ holdings: pools?.map(poolLine) }),
  proseFields: ['failure', 'source'],
  reportsClaim: (name) => poolOfReservation(name) !== undefined,
  cuts: [
    { rank: 130, cutter: failedPools },
    { rank: 150, cutter: poolDescriptions },
    // `--wait` follows these, and a node within its limits never loses one.
    { rank: 180, cutter: oldestPools('pools', () => true) },
  ],
};
