import { quote } from '../quantities';
import type { Property } from './java-properties';
import { SPARK_KEYS as KEYS } from './settings';

/*
 * The settings that change how much memory an executor takes, and that the sizing leaves out. Each platform and plugin
 * has keys of its own, so they are known by their words. What only divides the heap, or the overhead, is not among them.
 */

interface Kind {
  readonly key: RegExp;
  /** @default any value that does not turn the setting off */
  readonly value?: RegExp;
  /** Follows "is not counted, though it". */
  readonly effect: string;
}

const ADD_TO_OVERHEAD = `allow for it in ${KEYS.overhead}`;
const OFF = /^(false|0+[bkmgt]?|)$/i;
/** A number, or a variable or token that may stand for one. */
const FIGURE = /^["']?[\d.+$]/;

/** Other processes, a GPU's own memory, and what only watches memory. */
const ELSEWHERE =
  /(^|[._-])(driver(Env)?|am|appMasterEnv|history|daemon|gpu|mapreduce|tez|hive|metrics|eventLog|debug)([._-]|$)/i;

/** The first that matches applies. */
const KINDS: readonly Kind[] = [
  {
    key: /mem(ory)?[._-]?overhead[._-]?(factor|fraction|ratio)|overhead[._-]?factor/i,
    effect: `sizes the overhead on some platforms, such as EMR; give the factor as ${KEYS.factor}`,
  },
  {
    key: /mem(ory)?[._-]?overhead|overhead[._-]?mem/i,
    effect: `sizes the overhead for some platform or plugin; ${ADD_TO_OVERHEAD}`,
  },
  {
    key: /off[._-]?heap|direct[._-]?memory|pinned(Pool)?\.size|spillStorageSize|preAllocateBuffers|maxBufferAllocationSize|^spark\.python\.worker\.memory$/i,
    effect: `takes memory outside the heap; ${ADD_TO_OVERHEAD}`,
  },
  { key: /\.local\.dirs\.tmpfs$/i, effect: `keeps scratch files in the container's memory; ${ADD_TO_OVERHEAD}` },
  {
    key: /\.executor\.volumes\..*\.medium$/i,
    value: /^memory$/i,
    effect: `keeps a volume in the container's memory; ${ADD_TO_OVERHEAD}`,
  },
  {
    key: /yarn\.(scheduler\.(min|max)imum-allocation-mb|.*increment-allocation(-mb)?)$/i,
    effect: "bounds or rounds a container's size on YARN; ECS does neither, so remove it",
  },
  {
    key: /maximizeResourceAllocation$|heterogeneousExecutors\.enabled$/i,
    effect: `has EMR choose the executor's size; give that size as ${KEYS.heap}`,
  },
  {
    key: /resource\.?profile/i,
    effect: "concerns resource profiles, whose executors have sizes of their own; size each profile's apart",
  },
  {
    key: /executor.*mem(ory)?([._-]|$)|executor.*memory(limit|request|size|max|min)|[._]mem(ory)?([._-](size|limit|max|mb))?$/i,
    value: FIGURE,
    effect: `looks like a size for the executor; give the heap as ${KEYS.heap}, and the rest as ${KEYS.overhead}`,
  },
];

const JAVA_OPTIONS = /^spark\.(executor\.\w*JavaOptions|executorEnv\.\w*JAVA\w*_OPT(ION)?S)$/i;
const JAVA_FLAGS = [
  {
    flag: /-Xmx[\w.]*|-XX:Max(HeapSize|RAM\w*)=[\w.]*/g,
    effect: `sizes the heap, which Spark does itself (it refuses -Xmx); use ${KEYS.heap}`,
  },
  {
    flag: /(-XX:(MaxDirectMemory|MaxMetaspace|MaxPerm|ReservedCodeCache|CompressedClassSpace)Size|-D[\w.]*maxDirectMemory)=[\w.]*/g,
    effect: `sizes memory outside the heap; ${ADD_TO_OVERHEAD}`,
  },
];

/** Settings whose effect depends on the others. */
function dependentEffectOf({ key, value }: Property, settingOf: (key: string) => string | undefined, python: boolean) {
  const master = settingOf(KEYS.master) ?? '';
  if (key === KEYS.kubernetesFactor && !master.startsWith('k8s:')) {
    const isOverruled = [KEYS.factor, KEYS.overhead, KEYS.formerOverhead].some((each) => settingOf(each) !== undefined);
    return isOverruled ? undefined : `sizes the overhead with a k8s:// master; give the factor as ${KEYS.factor}`;
  }
  if (key === 'spark.driver.memory' && /^local(\[|$)/.test(master)) {
    return `is the executor's heap with a local master; give the same as ${KEYS.heap}`;
  }
  const saysPython = /^spark\.(yarn\.isPython true|kubernetes\.resource\.type python)$/i.test(`${key} ${value}`);
  return saysPython && !python ? 'marks a Python application, which may get more memory; size it as one' : undefined;
}

function effectOf({ key, value }: Property): string | undefined {
  if (Object.values<string>(KEYS).includes(key) || ELSEWHERE.test(key) || OFF.test(value)) return undefined;
  return KINDS.find((kind) => kind.key.test(key) && (kind.value?.test(value) ?? true))?.effect;
}

/** A sentence for each such setting. It quotes no more of a value than a flag, since Java options can hold secrets. */
export function uncountedSettings(properties: readonly Property[], python: boolean): string[] {
  const last = new Map(properties.map((each) => [each.key, { ...each, value: each.value.trim() }]));
  return [...last.values()].flatMap((property) => {
    const { key, value, origin } = property;
    const say = (what: string, effect: string) => `${origin}: ${what} is not counted, though it ${effect}`;
    if (JAVA_OPTIONS.test(key)) {
      return JAVA_FLAGS.flatMap(({ flag, effect }) =>
        (value.match(flag) ?? []).map((found) => say(`${found} in ${key}`, effect)),
      );
    }
    const effect = dependentEffectOf(property, (other) => last.get(other)?.value, python) ?? effectOf(property);
    return effect ? [say(/^[\w.-]+$/.test(key) ? key : quote(key), effect)] : [];
  });
}
