import { toMiB } from '../../../lib/model/features/pools/status';
import type { Version } from './ports';

/** The excess is held in steps, so that a task that keeps making files causes few placeholders. */
const STEPS_IN_A_SIZE = 128;
const LEAST_STEP_MIB = 8;

/** A tmpfs's size limits only its data, so with many files a version can take more. This says how much. */
export class Excess {
  /** It never falls while a version keeps its size, so that a pool that is about full does not keep changing. */
  private peaks = new Map<string, number>();

  /** MiB by version id. */
  measure(versions: readonly Version[], usedBytes: (version: Version) => number): Map<string, number> {
    const before = this.peaks;
    this.peaks = new Map();
    const excess = new Map<string, number>();
    for (const version of versions.filter(({ phase, served }) => phase === 'loaded' || served)) {
      if (version.definition.instanceStore) continue;
      const { size } = version.definition;
      const key = `${version.id} ${size}`;
      const peak = Math.max(before.get(key) ?? 0, toMiB(usedBytes(version)));
      const step = Math.max(LEAST_STEP_MIB, Math.ceil(size / STEPS_IN_A_SIZE));
      this.peaks.set(key, peak);
      if (peak > size) excess.set(version.id, Math.ceil((peak - size) / step) * step);
    }
    return excess;
  }
}
