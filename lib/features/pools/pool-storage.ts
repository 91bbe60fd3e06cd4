import type { PoolDefinition } from '../../model/features/pools/spec';

/** Where a pool's data is kept on each instance. */
export class PoolStorage {
  /** A tmpfs, whose size is reserved from the scheduler. For data that tasks map, or read again and again. */
  public static memory(): PoolStorage {
    return new PoolStorage({});
  }

  /**
   * The local NVMe disks. The pool takes no memory from tasks, and outlasts a reboot. For data that is read once, as a
   * model server reads its weights.
   *
   * The capacity must set `instanceStore`, and the pool must have a source.
   */
  public static instanceStore(): PoolStorage {
    return new PoolStorage({ instanceStore: true });
  }

  /**
   * System V segments, in an IPC namespace that exactly the containers which mount the pool join. For programs such as STAR.
   *
   * The source must be a loader container, which creates the segments. The pool's files are kept on disk, so that the
   * data is not in memory twice. The instances get a wrapper in front of Docker's runtimes.
   */
  public static ipcNamespace(): PoolStorage {
    return new PoolStorage({ ipcNamespace: true });
  }

  /** @internal */
  public readonly _fields: Pick<PoolDefinition, 'instanceStore' | 'ipcNamespace'>;

  private constructor(fields: Pick<PoolDefinition, 'instanceStore' | 'ipcNamespace'>) {
    this._fields = fields;
  }
}
