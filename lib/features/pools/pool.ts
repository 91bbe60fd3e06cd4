import type * as ecs from 'aws-cdk-lib/aws-ecs';
import { Construct, type IConstruct } from 'constructs';
import { checkedFor } from '../../private/validation';
import { mountPool } from './mount';
import type { PoolAttributes, PoolMountOptions } from './pool-options';
import { readPoolName, readVersion } from './read-values';

/** A folder on each instance, in memory or on its instance store, that the tasks which mount it share. */
export interface IPool extends IConstruct {
  /** What operators call the pool, as in `ecs-hpc pool refresh NAME`. */
  readonly poolName: string;

  /** The version of its source, if it has one. */
  readonly version?: string;

  /**
   * Gives `container` the pool. On an instance where the pool is not ready, its task fails to start.
   *
   * For a live pool, this also constrains the task to the instances where the pool is ready. For a standing pool
   * of this app, a deploy changes the task definition only after it has reached the running instances.
   */
  mountIn(container: ecs.ContainerDefinition, options: PoolMountOptions): void;
}

/** Refers to a pool. To define one, call `addPool` on an `HpcCapacity` or a `NodeAgent`. */
export class Pool extends Construct implements IPool {
  /** Refers to a pool that another app defines, or that operators create. */
  public static fromPoolAttributes(scope: Construct, id: string, attrs: PoolAttributes): IPool {
    return new Pool(scope, id, attrs);
  }

  /** Refers to a read-only pool that operators make with `ecs-hpc pool create`, whatever its version. */
  public static fromLivePoolName(scope: Construct, id: string, poolName: string): IPool {
    return new Pool(scope, id, { poolName, live: true });
  }

  /**
   * A pool of this app, whose capacity is told of each task definition that mounts it.
   *
   * @internal
   */
  public static _standing(
    scope: Construct,
    id: string,
    attrs: PoolAttributes,
    onMount: (task: IConstruct) => void,
  ): IPool {
    return new Pool(scope, id, attrs, onMount);
  }

  public readonly poolName: string;
  public readonly version?: string;

  private constructor(
    scope: Construct,
    id: string,
    private readonly attributes: PoolAttributes,
    private readonly onMount?: (task: IConstruct) => void,
  ) {
    super(scope, id);
    this.poolName = checkedFor(this, () => readPoolName(attributes.poolName));
    this.version = checkedFor(this, () => readVersion(attributes.version));
  }

  public mountIn(container: ecs.ContainerDefinition, options: PoolMountOptions): void {
    checkedFor(container, () => mountPool(this.attributes, container, options));
    // Only its own resource waits: its roles are its children, and what the capacity depends on may name them.
    this.onMount?.(container.taskDefinition.node.defaultChild as ecs.CfnTaskDefinition);
  }
}
