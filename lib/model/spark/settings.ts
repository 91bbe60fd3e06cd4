import { InputError, MAX_AMOUNT, quote } from '../quantities';
import type { Property } from './java-properties';

export const MIB = 1024 ** 2;

/** The settings that bear on an executor's memory. */
export const SPARK_KEYS = {
  heap: 'spark.executor.memory',
  cores: 'spark.executor.cores',
  overhead: 'spark.executor.memoryOverhead',
  formerOverhead: 'spark.yarn.executor.memoryOverhead',
  factor: 'spark.executor.memoryOverheadFactor',
  kubernetesFactor: 'spark.kubernetes.memoryOverheadFactor',
  minOverhead: 'spark.executor.minMemoryOverhead',
  offHeapEnabled: 'spark.memory.offHeap.enabled',
  offHeap: 'spark.memory.offHeap.size',
  pyspark: 'spark.executor.pyspark.memory',
  master: 'spark.master',
  shuffleManager: 'spark.shuffle.manager',
  inFlight: 'spark.shuffle.rdma.maxBytesInFlight',
} as const;

const UNITS = 'bkmgtp';

/** Typed access to settings, by Spark's own rules. The last setting of a key wins. */
export class SparkSettings {
  private readonly byKey: ReadonlyMap<string, Property>;

  constructor(properties: readonly Property[]) {
    this.byKey = new Map(properties.map((property) => [property.key, property]));
  }

  text(key: string): string | undefined {
    // Java trims control characters and spaces, and no other blank.
    return this.byKey.get(key)?.value.replace(/^[^!-\uffff]+|[^!-\uffff]+$/g, '');
  }

  /** @param bareUnit the bytes that a number without a unit counts */
  bytes(key: string, bareUnit: number): number | undefined {
    return this.read(key, (text) => {
      const [, digits, unit] = /^(\d+)(b|[kmgtp]b?)?$/.exec(text.toLowerCase()) ?? [];
      if (digits === undefined) throw this.malformed(key, 'is not a size to Spark', sizeFix(text));
      const bytes = Number(digits) * (unit ? 1024 ** UNITS.indexOf(unit.charAt(0)) : bareUnit);
      if (bytes <= MAX_AMOUNT * MIB) return bytes;
      const bare = unit ? '' : `, since a bare number is ${bareUnit === MIB ? 'MiB' : 'bytes'} here`;
      throw this.refusal(key, `is more than any machine has${bare}; write it like 4g`);
    });
  }

  /** Rounded down, as Spark does. */
  mebibytes(key: string, bareUnit = MIB): number | undefined {
    const bytes = this.bytes(key, bareUnit);
    return bytes === undefined ? undefined : Math.floor(bytes / MIB);
  }

  count(key: string): number | undefined {
    return this.read(key, (text) => {
      if (/^\+?\d+$/.test(text) && Number(text) >= 1 && Number(text) <= MAX_AMOUNT) return Number(text);
      throw this.malformed(key, 'is not a count', 'give a whole number, 1 or more');
    });
  }

  fraction(key: string): number | undefined {
    return this.read(key, (text) => {
      const value = /^\+?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?[df]?$/i.test(text) ? Number.parseFloat(text) : 0;
      if (value > 0 && Number.isFinite(value)) return value;
      throw this.malformed(key, 'is not a number above 0', 'write it like 0.1');
    });
  }

  flag(key: string): boolean | undefined {
    return this.read(key, (text) => {
      if (/^(true|false)$/i.test(text)) return text.toLowerCase() === 'true';
      throw this.malformed(key, 'is not a boolean to Spark', 'write true or false');
    });
  }

  /** Starts a sentence about a setting, with where it was made. */
  describe(key: string): string {
    return `${this.byKey.get(key)?.origin}: ${key} ${quote(this.text(key) ?? '')}`;
  }

  refusal(key: string, problem: string): InputError {
    return new InputError(`${this.describe(key)} ${problem}`);
  }

  private read<T>(key: string, parse: (text: string) => T): T | undefined {
    const text = this.text(key);
    return text === undefined ? undefined : parse(text);
  }

  private malformed(key: string, problem: string, fix: string): InputError {
    const text = this.text(key) ?? '';
    if (text.includes('${'))
      return this.refusal(key, 'refers to a variable, which only Spark can expand; give its value');
    return this.refusal(key, `${problem}; ${commonFix(text) ?? fix}`);
  }
}

function commonFix(text: string): string | undefined {
  if (text.includes('#')) return 'a comment needs a line of its own';
  if (/^["'‘“]/.test(text)) return 'remove the quotes';
  return /[^\t -~]/.test(text)
    ? 'it has a character that is not ASCII, perhaps an invisible one; type it again'
    : undefined;
}

function sizeFix(text: string): string {
  const [, digits, unit = ''] = /^(\d*\.?\d+)\s*([kmgt])i?b?$/.exec(text.toLowerCase()) ?? [];
  if (digits === undefined) return 'write a whole number and one of k, m, g and t, like 4g';
  if (Number.isInteger(Number(digits))) return `write ${Number(digits)}${unit}`;
  return `write ${Math.ceil(Number(digits) * 1024)}${UNITS.charAt(UNITS.indexOf(unit) - 1)}`;
}

export interface IgnoredSetting {
  readonly property: Property;
  /** The key that was probably meant. */
  readonly meant: string;
  readonly isMiscased: boolean;
}

/** The settings that look like one of ours, and that Spark passes over in silence. */
export function ignoredSettings(properties: readonly Property[]): IgnoredSetting[] {
  const known: readonly string[] = Object.values(SPARK_KEYS);
  return properties.flatMap((property) => {
    const { key, value } = property;
    if (known.includes(key)) return [];
    // A well-formed key's value may name other keys. Otherwise this finds `--conf KEY=…`, `"KEY"` and `KEY,4g`.
    const words = (/^spark\.[\w.-]+$/.test(key) ? key : `${key} ${value}`).toLowerCase().split(/[^\w.]+/);
    const meant = known.find((each) => words.includes(each.toLowerCase()));
    return meant ? [{ property, meant, isMiscased: meant.toLowerCase() === key.toLowerCase() }] : [];
  });
}
