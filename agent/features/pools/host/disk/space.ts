import { setTimeout as sleep } from 'node:timers/promises';
import { toMiB } from '../../../../../lib/model/features/pools/status';
import { BYTES_PER_MIB, formatMemory, sum } from '../../../../../lib/model/quantities';
import type { Host } from '../../../../platform/host';
import type { Manifest } from '../../manifest';
import { DISK_MARGIN_MIB, freeDiskMiB } from '../room';
import { needsQuota, quotaUse } from './quota';

/* A claim promises a share of the instance store, but Docker and the tasks' scratch files take what they like of it. */

const LOOK_EVERY_MS = 100;
const FIX = "remove tasks' scratch files, Docker's unused images or another pool";

export class DiskSpace {
  /** The bytes that each download has yet to write, by version id. */
  readonly toCome = new Map<string, number>();

  constructor(
    private readonly host: Host,
    private readonly versions: () => readonly Manifest[],
  ) {}

  /** Why there is no room for this version to write `bytes` more. */
  refusal(id: string, bytes: number): string | undefined {
    const others = this.versions().filter((each) => each.definition.instanceStore && each.id !== id);
    const promised = toMiB(sum(others.map((each) => this.promisedTo(each))));
    const free = freeDiskMiB(this.host);
    if (bytes <= 0 || toMiB(bytes) + promised + DISK_MARGIN_MIB <= free) return undefined;
    return (
      `it needs ${formatMemory(toMiB(bytes))} of the instance store, which has ${formatMemory(free)} free, of which ` +
      `${promised > 0 ? `${formatMemory(promised)} is for other loads and ` : ''}${formatMemory(DISK_MARGIN_MIB)} ` +
      `must stay so; ${FIX}`
    );
  }

  /** Says so if a load has to stop, because half of the margin has gone. */
  shortage(): string | undefined {
    const free = freeDiskMiB(this.host);
    if (free >= DISK_MARGIN_MIB / 2) return undefined;
    return `the instance store filled up during the load, and has ${formatMemory(free)} free; ${FIX}`;
  }

  /** Resolves with the first shortage, or with nothing once `signal` ends the watch. */
  async watch(signal: AbortSignal): Promise<string | undefined> {
    while (await sleep(LOOK_EVERY_MS, true, { signal }).catch(() => false)) {
      const shortage = this.shortage();
      if (shortage) return shortage;
    }
    return undefined;
  }

  private promisedTo(version: Manifest): number {
    const { id, phase, definition } = version;
    if (!needsQuota(version)) return this.toCome.get(id) ?? 0;
    return phase === 'loading'
      ? Math.max(0, definition.size * BYTES_PER_MIB - (quotaUse(this.host, id)?.bytes ?? 0))
      : 0;
  }
}
