import type { PoolDefinition } from '../../../lib/model/features/pools/spec';
import type { LoadProgress } from '../../../lib/model/features/pools/status';
import type { Manifest } from './manifest';
import type { Target } from './schemas';

export interface Version extends Manifest {
  /** A task that starts now gets this one. */
  readonly published: boolean;
  /** It is superseded, and a task that asks for its label gets it. */
  readonly offeredByLabel?: boolean;
  /** Tasks can still fill it with files that nothing limits. A resize mends that. */
  readonly needsBound?: boolean;
}

/** What tasks were given under a pool's name, as the state has it. It stands in for a manifest that is damaged. */
export type Recall = (name: string) => Target | undefined;

export interface LoadOptions {
  readonly signal?: AbortSignal;
  readonly onProgress?: (progress: LoadProgress | undefined) => void;
}

/** The pools on the machine. Each step can be cut short by a crash, and taken again. */
export interface PoolStorage {
  /** It reports what it cannot use, and never throws. */
  versions(recall?: Recall): Version[];
  /** Records a version that is about to be loaded. */
  begin(name: string, target: Target): Manifest;
  /** Mounts, fills and seals it. It ends `loaded`, or `failed` with the cause. */
  load(version: Manifest, options: LoadOptions): Promise<void>;
  publish(version: Manifest): void;
  /** Leaves it to the tasks that ask for its label, once another version is published. */
  supersede(version: Manifest): void;
  /** Takes it from new tasks until it is published again. */
  withhold(version: Manifest): void;
  resize(version: Manifest, size: number): Promise<void>;
  /** Takes it from new tasks. */
  retire(version: Manifest, options: { readonly letGo: boolean }): void;
  /** Ends its loader and unmounts it, which frees nothing while it has users. */
  detach(version: Manifest): Promise<void>;
  /** How many mount namespaces have each of these detached versions, by id. */
  countUsers(versions: readonly Manifest[]): Promise<Map<string, number>>;
  /** How many containers were given each of these mounted versions, by id. */
  countTasks(versions: readonly Manifest[]): Promise<Map<string, number>>;
  forget(version: Manifest): Promise<void>;
  /** Its data, and the kernel's memory for its files. */
  usedBytes(version: Manifest): number;
  /** All that pools may take of the instance store, however much is free now. Nothing without one. */
  diskMiB(): number | undefined;
  /** Why the source cannot be loaded, if that can be told soon and without taking memory. */
  sourceRefusal(definition: PoolDefinition): Promise<string | undefined>;
}
