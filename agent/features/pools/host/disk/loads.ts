import * as fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { BYTES_PER_MIB } from '../../../../../lib/model/quantities';
import type { Host } from '../../../../platform/host';
import type { Manifest } from '../../manifest';
import type { LoadOptions } from '../../ports';
import { poolOfId, versionPaths } from '../layout';
import { instanceStoreMiB } from '../room';
import { checkpoint } from './checkpoint';
import { leftovers, removeLeftovers } from './leftovers';
import { needsQuota } from './quota';
import type { DiskSpace } from './space';

/** A power cut costs the downloads of about this long. */
const CHECKPOINT_EVERY_MS = 5000;

export interface DiskLoadOptions extends LoadOptions {
  /** Why a download of this size cannot begin. */
  readonly roomRefusal?: (bytes: number) => string | undefined;
}

type Fill<T> = (options: DiskLoadOptions) => Promise<T>;

/** Runs `fill` while the instance store has room for it, and makes its progress durable as it goes. */
export async function loadOnDisk<T>(
  host: Host,
  space: DiskSpace,
  version: Manifest,
  options: LoadOptions,
  fill: Fill<T>,
): Promise<T> {
  if (instanceStoreMiB(host) === undefined) throw new Error('this instance has no instance store for pools');
  const { id, name, definition } = version;
  if (!definition.source) throw new Error('a pool on the instance store needs a source');
  const ownLeftovers = () => leftovers(host).filter((each) => poolOfId(each) === name);
  const sizeRefusal = () => space.refusal(id, definition.size * BYTES_PER_MIB);
  if (sizeRefusal()) {
    const spared = needsQuota(version) ? [] : ownLeftovers();
    await removeLeftovers(
      host,
      leftovers(host).filter((each) => !spared.includes(each)),
    );
  }
  const refusal = needsQuota(version) && sizeRefusal();
  if (refusal) throw new Error(refusal);

  // A file that is taken from a leftover shares its blocks, so how much room is needed shows only on the way.
  const roomRefusal = (bytes: number) => (ownLeftovers().length > 0 ? undefined : space.refusal(id, bytes));
  const [ending, stopping] = [new AbortController(), new AbortController()];
  let shortage: string | undefined;
  const watching = (async () => {
    while (await space.watch(ending.signal)) {
      await removeLeftovers(host, leftovers(host));
      shortage = space.shortage();
      if (shortage) return stopping.abort();
    }
  })().catch(() => undefined);
  const flushing = (async () => {
    while (await sleep(CHECKPOINT_EVERY_MS, true, { signal: ending.signal }).catch(() => false)) {
      // The last one, which counts, is taken when the version is sealed.
      await checkpoint(host, id).catch(() => undefined);
    }
  })();

  try {
    const result = await fill({
      roomRefusal,
      signal: AbortSignal.any([stopping.signal, ...(options.signal ? [options.signal] : [])]),
      onProgress: (progress) => {
        space.toCome.set(id, progress ? progress.totalBytes - progress.bytes : 0);
        options.onProgress?.(progress);
      },
    });
    await removeLeftovers(host, ownLeftovers());
    return result;
  } catch (error) {
    // Without its index, nothing of it is kept. A load that only ran out of the boot's time is taken up by the daemon.
    if (options.signal?.reason?.name !== 'TimeoutError') fs.rmSync(versionPaths(host, id).diskIndex, { force: true });
    shortage ??= /ENOSPC|No space left/.test(String(error)) ? space.shortage() : undefined;
    throw shortage ? new Error(shortage) : error;
  } finally {
    ending.abort();
    await Promise.all([watching, flushing]);
    space.toCome.delete(id);
  }
}
