import { formatMemory, InputError, MAX_AMOUNT, quote } from '../quantities';
import type { Property } from './java-properties';
import { type IgnoredSetting, ignoredSettings, SPARK_KEYS as KEYS, MIB, SparkSettings } from './settings';
import { uncountedSettings } from './uncounted';

/*
 * The size of a Spark executor's container:
 *
 *   total    = heap + overhead + off-heap + PySpark
 *   overhead = as set, or else max(factor × heap, minimum) + RDMA
 *   RDMA     = shuffle per executor + cores × maxBytesInFlight
 */

const DEFAULT_HEAP_MIB = 1024;
/** Spark keeps 300 MiB of the heap, and refuses to start with less than one and a half times that. */
const MIN_HEAP_MIB = 450;
const DEFAULT_MIN_OVERHEAD_MIB = 384;
const DEFAULT_FACTOR = { usual: 0.1, pythonOnKubernetes: 0.4 };
const IN_FLIGHT_BYTES = { usual: 48 * MIB, least: 128 * 1024, most: 100 * 1024 * MIB };
const RDMA_SYMPTOM = 'executors that run out of memory for RDMA buffers fail with "getCmEvent() failed"';

export interface SparkJob {
  readonly properties: readonly Property[];
  /** MiB. Giving it says that the shuffle goes over RDMA. */
  readonly shufflePerExecutor?: number;
  readonly python?: boolean;
}

/** One figure, and how it came about. */
export interface Term {
  readonly mib: number;
  readonly why: string;
}

export interface SparkWarning {
  /** Stable, for scripts and for acknowledgements. */
  readonly code: string;
  readonly message: string;
}

export interface SparkSizing {
  readonly heap: Term;
  /** The value of `spark.executor.memoryOverhead`, which includes `rdma`. */
  readonly overhead: Term;
  readonly rdma: Term;
  readonly offHeap: Term;
  readonly pyspark: Term;
  readonly totalMiB: number;
  /** The settings under which Spark arrives at the same total. */
  readonly conf: Readonly<Record<string, string>>;
  readonly usesRdma: boolean;
  readonly warnings: readonly SparkWarning[];
}

type Warn = (code: string, message: string) => void;

export function sizeSparkExecutor(job: SparkJob): SparkSizing {
  const settings = new SparkSettings(job.properties);
  const usesRdma = job.shufflePerExecutor !== undefined || /rdma/i.test(settings.text(KEYS.shuffleManager) ?? '');
  const ignored = ignoredSettings(job.properties);
  const warnings = ignoredWarnings(ignored, usesRdma);
  const warn: Warn = (code, message) => warnings.push({ code, message });
  const others = job.properties.filter((each) => !ignored.some(({ property }) => property === each));
  for (const message of uncountedSettings(others, job.python ?? false)) warn('notCounted', message);

  const heap = heapOf(settings);
  const cores = settings.count(KEYS.cores);
  const rdma = rdmaOf(settings, job, cores, warn);
  if (usesRdma && job.shufflePerExecutor === undefined) {
    warn(
      'rdmaWithoutShuffleSize',
      `${settings.describe(KEYS.shuffleManager)} shuffles over RDMA, and ${RDMA_SYMPTOM}; give the shuffle size per executor`,
    );
  }
  const overhead = overheadOf(settings, jvmOverheadOf(settings, heap.mib, job), rdma.mib, warn);
  const offHeap = offHeapOf(settings, warn);
  const pyspark = pysparkOf(settings, job);

  const totalMiB = heap.mib + overhead.mib + offHeap.mib + pyspark.mib;
  if (totalMiB > MAX_AMOUNT) {
    throw new InputError(`the executor comes to ${formatMemory(totalMiB)}, more than any machine has; check the units`);
  }
  const conf = {
    [KEYS.heap]: `${heap.mib}m`,
    [KEYS.overhead]: `${overhead.mib}m`,
    ...(cores !== undefined && { [KEYS.cores]: String(cores) }),
    ...(offHeap.mib > 0 && { [KEYS.offHeapEnabled]: 'true', [KEYS.offHeap]: `${offHeap.mib}m` }),
    ...(pyspark.mib > 0 && { [KEYS.pyspark]: `${pyspark.mib}m` }),
    ...rdma.conf,
  };
  return { heap, overhead, rdma, offHeap, pyspark, totalMiB, conf, usesRdma, warnings };
}

function ignoredWarnings(ignored: readonly IgnoredSetting[], usesRdma: boolean): SparkWarning[] {
  return ignored.map(({ property: { key, origin }, meant, isMiscased }) => {
    const symptom = usesRdma || meant === KEYS.inFlight ? ` (${RDMA_SYMPTOM})` : '';
    const problem = isMiscased ? 'keys are case-sensitive' : 'it knows no such key';
    return {
      code: isMiscased ? 'miscasedKey' : 'ignoredKey',
      message: `${origin}: Spark ignores ${quote(key)}, since ${problem}, so it is not counted${symptom}; write ${meant}`,
    };
  });
}

function heapOf(settings: SparkSettings): Term {
  const mib = settings.mebibytes(KEYS.heap);
  if (mib === undefined) return { mib: DEFAULT_HEAP_MIB, why: `Spark's default for ${KEYS.heap}` };
  if (mib >= MIN_HEAP_MIB) return { mib, why: KEYS.heap };
  throw settings.refusal(
    KEYS.heap,
    `is ${formatMemory(mib)}, and Spark starts no executor with less than ${MIN_HEAP_MIB} MiB; write it like 4g`,
  );
}

function jvmOverheadOf(settings: SparkSettings, heap: number, { python }: SparkJob): Term {
  const onKubernetes = settings.text(KEYS.master)?.startsWith('k8s:');
  const factor =
    settings.fraction(KEYS.factor) ??
    (onKubernetes ? settings.fraction(KEYS.kubernetesFactor) : undefined) ??
    (onKubernetes && python ? DEFAULT_FACTOR.pythonOnKubernetes : DEFAULT_FACTOR.usual);
  const least = settings.mebibytes(KEYS.minOverhead) ?? DEFAULT_MIN_OVERHEAD_MIB;
  return {
    mib: Math.max(Math.trunc(factor * heap), least),
    why: `the larger of ${factor} × heap and ${formatMemory(least)}`,
  };
}

function overheadOf(settings: SparkSettings, jvm: Term, rdma: number, warn: Warn): Term {
  const key = settings.text(KEYS.overhead) === undefined ? KEYS.formerOverhead : KEYS.overhead;
  const given = settings.mebibytes(key);
  const needed = jvm.mib + rdma;
  if (given === undefined) {
    return { mib: needed, why: rdma > 0 ? `RDMA + ${formatMemory(jvm.mib)} for the JVM (${jvm.why})` : jvm.why };
  }
  if (rdma > 0 && given < needed) {
    warn(
      'overheadTooSmall',
      `${settings.describe(key)} is less than the ${formatMemory(needed)} needed (${formatMemory(jvm.mib)} for the JVM + ` +
        `${formatMemory(rdma)} for RDMA), and ${RDMA_SYMPTOM}; remove the setting, or write ${needed}m`,
    );
  }
  return { mib: given, why: `${key}, which replaces the derived ${formatMemory(needed)}` };
}

function rdmaOf(
  settings: SparkSettings,
  job: SparkJob,
  cores: number | undefined,
  warn: Warn,
): Term & { conf?: SparkSizing['conf'] } {
  const { shufflePerExecutor } = job;
  if (shufflePerExecutor === undefined) return { mib: 0, why: 'no shuffle size was given' };
  if (cores === undefined) {
    warn(
      'coresNotSet',
      `${KEYS.cores} is not set, so 1 core is counted, but a standalone worker gives an executor all of its cores; set it`,
    );
  }
  const given = settings.bytes(KEYS.inFlight, 1) ?? IN_FLIGHT_BYTES.usual;
  const isInRange = given >= IN_FLIGHT_BYTES.least && given <= IN_FLIGHT_BYTES.most;
  if (!isInRange) {
    warn(
      'inFlightOutOfRange',
      `${settings.describe(KEYS.inFlight)} is not from 128k to 100g (a bare number is bytes), so SparkRDMA silently uses 48m, which is what is counted`,
    );
  }
  const bytes = isInRange ? given : IN_FLIGHT_BYTES.usual;
  const inFlight = bytes % MIB === 0 ? `${bytes / MIB}m` : `${bytes}b`;
  return {
    mib: shufflePerExecutor + Math.ceil(((cores ?? 1) * bytes) / MIB),
    why: `${formatMemory(shufflePerExecutor)} of shuffle + ${cores ?? 1} × ${inFlight} (cores × ${KEYS.inFlight})`,
    conf: { [KEYS.inFlight]: inFlight },
  };
}

function offHeapOf(settings: SparkSettings, warn: Warn): Term {
  const mib = settings.mebibytes(KEYS.offHeap, 1);
  if (!settings.flag(KEYS.offHeapEnabled)) {
    if (mib) warn('offHeapNotEnabled', `${settings.describe(KEYS.offHeap)} has no effect; set ${KEYS.offHeapEnabled}`);
    return { mib: 0, why: `${KEYS.offHeapEnabled} is not true` };
  }
  if (mib) return { mib, why: KEYS.offHeap };
  throw mib === undefined
    ? settings.refusal(KEYS.offHeapEnabled, `needs a size; set ${KEYS.offHeap}, like 2g`)
    : settings.refusal(KEYS.offHeap, 'is less than 1 MiB (a bare number is bytes here); write it like 2g');
}

function pysparkOf(settings: SparkSettings, { python }: SparkJob): Term {
  const mib = settings.mebibytes(KEYS.pyspark);
  if (mib === undefined) return { mib: 0, why: `${KEYS.pyspark} is not set` };
  return python ? { mib, why: KEYS.pyspark } : { mib: 0, why: `${KEYS.pyspark} counts only for a Python application` };
}
