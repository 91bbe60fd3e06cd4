import { Size, Token } from 'aws-cdk-lib/core';
import { Construct } from 'constructs';
import type { Property } from '../model/spark/java-properties';
import { SPARK_KEYS } from '../model/spark/settings';
import { sizeSparkExecutor } from '../model/spark/sizing';
import { checkedFor, tokenNotAllowed, warn } from '../private/validation';
import { LockedMemory } from './locked-memory';
import { readJobMemory } from './sizes';

/** Properties of a `SparkExecutorMemory`. */
export interface SparkExecutorMemoryProps {
  /**
   * Spark's settings, in Spark's own spelling, such as `{ 'spark.executor.memory': '32g' }`.
   *
   * @default - Spark's defaults
   */
  readonly conf?: Record<string, string>;

  /**
   * The shuffle data that one executor holds, for a job that shuffles over RDMA.
   *
   * @default - no memory is added for RDMA
   */
  readonly shufflePerExecutor?: Size;

  /**
   * Whether it is a Python application, for which Spark adds `spark.executor.pyspark.memory`.
   *
   * @default false
   */
  readonly python?: boolean;
}

/**
 * Works out the memory of a Spark executor's container, by Spark's rules. It creates no resource.
 *
 * Give `total` and `lockedMemory` to a `JobProfile`, and `conf` to Spark.
 */
export class SparkExecutorMemory extends Construct {
  /** The JVM's heap. */
  public readonly heap: Size;

  /** The value of `spark.executor.memoryOverhead`: what the JVM needs beside its heap, and `rdma`. */
  public readonly overhead: Size;

  /** What RDMA needs of the overhead. */
  public readonly rdma: Size;

  /** Spark's own off-heap storage. */
  public readonly offHeap: Size;

  /** The memory of the Python workers. */
  public readonly pyspark: Size;

  /** The container's memory: heap, overhead, off-heap and PySpark. */
  public readonly total: Size;

  /** The given settings, with those under which Spark arrives at the same total. */
  public readonly conf: Record<string, string>;

  /** Unlimited for a job that shuffles over RDMA, and otherwise undefined. */
  public readonly lockedMemory?: LockedMemory;

  constructor(scope: Construct, id: string, props: SparkExecutorMemoryProps = {}) {
    super(scope, id);
    const { conf = {}, shufflePerExecutor, python } = props;
    const sizing = checkedFor(this, () =>
      sizeSparkExecutor({
        properties: propertiesOf(conf),
        shufflePerExecutor: shufflePerExecutor && readJobMemory('shufflePerExecutor', shufflePerExecutor),
        python,
      }),
    );
    for (const { code, message } of sizing.warnings) warn(this, code, message);

    this.heap = Size.mebibytes(sizing.heap.mib);
    this.overhead = Size.mebibytes(sizing.overhead.mib);
    this.rdma = Size.mebibytes(sizing.rdma.mib);
    this.offHeap = Size.mebibytes(sizing.offHeap.mib);
    this.pyspark = Size.mebibytes(sizing.pyspark.mib);
    this.total = Size.mebibytes(sizing.totalMiB);
    this.conf = { ...conf, ...sizing.conf };
    this.lockedMemory = sizing.usesRdma ? LockedMemory.unlimited() : undefined;
  }
}

function propertiesOf(conf: Record<string, string>): Property[] {
  // Only the scheme of the master's address is read.
  const figures: string[] = Object.values(SPARK_KEYS).filter((key) => key !== SPARK_KEYS.master);
  return Object.entries(conf).map(([key, value]) => {
    if (figures.includes(key) && Token.isUnresolved(value)) throw tokenNotAllowed(`${key} in conf`);
    return { key, value: String(value), origin: 'conf' };
  });
}
