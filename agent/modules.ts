import type { LocalModule } from './core/modules/local-module';
import type { Module } from './core/modules/module';
import type { State } from './core/state/state';
import { CPU, CPU_LOCAL } from './features/cpu';
import { GPU, GPU_LOCAL } from './features/gpu';
import { HARDWARE } from './features/hardware';
import { PARTITIONS, PARTITIONS_LOCAL } from './features/partitions';
import { POOLS, POOLS_LOCAL, type PoolsStatePart } from './features/pools';

/*
 * The agent's one list of features. Each comes in two halves, so that the command's bundle, which uses only the
 * local ones, can leave out the others with zod and the AWS SDK.
 */

/** In the order of their turns in a pass. */
export const MODULES: readonly Module[] = [HARDWARE, GPU, POOLS, PARTITIONS, CPU];

/** In the order of their commands in the help. */
export const LOCAL_MODULES: readonly LocalModule[] = [CPU_LOCAL, GPU_LOCAL, POOLS_LOCAL, PARTITIONS_LOCAL];

/** The whole state file, which `npm run api:check` holds to what releases wrote. */
export interface StoredState extends State, PoolsStatePart {}
