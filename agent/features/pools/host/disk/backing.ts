import * as fs from 'node:fs';
import { toMiB } from '../../../../../lib/model/features/pools/status';
import { formatMemory } from '../../../../../lib/model/quantities';
import type { Host } from '../../../../platform/host';
import type { Manifest } from '../../manifest';
import type { Backing, Sealed } from '../backing-port';
import { type VersionPaths, versionPaths } from '../layout';
import { checkpoint } from './checkpoint';
import { survey } from './fingerprint';
import { hasQuotas, needsQuota, startQuota } from './quota';

const FLAGS = 'nosuid,nodev,noatime';

/** A folder on the instance store, bound to where a tmpfs would be mounted. */
export class DiskFolder implements Backing {
  private readonly paths: VersionPaths;

  constructor(
    private readonly host: Host,
    private readonly version: Manifest,
  ) {
    this.paths = versionPaths(host, version.id);
  }

  async create(): Promise<void> {
    const { host, version, paths } = this;
    fs.mkdirSync(paths.disk, { mode: 0o700 });
    fs.mkdirSync(paths.files);
    if (needsQuota(version) && hasQuotas(host)) await startQuota(host, version);
    await this.mount('rw');
  }

  /** For a version that an earlier boot loaded. */
  reopen(): Promise<void> {
    return this.mount('ro');
  }

  async seal(): Promise<Sealed> {
    const { host, version, paths } = this;
    await host.mustRun('mount', ['-o', `remount,bind,ro,${FLAGS}`, paths.mount]);
    const { bytes, fingerprint } = await survey(paths.files);
    // On a volume without quotas, nothing else holds a loader container to the size.
    if (toMiB(bytes) > version.definition.size) {
      throw new Error(
        `its files take ${formatMemory(toMiB(bytes))}, and the pool is ${formatMemory(version.definition.size)}; raise its size`,
      );
    }
    await checkpoint(host, version.id);
    return { bytes, fingerprint };
  }

  /** Nothing is written to it any more, so its size is only a claim. */
  async resize(size: number): Promise<void> {
    const used = toMiB(this.version.loadedBytes ?? 0);
    if (used > size) throw new Error(`its files take ${formatMemory(used)}; give that or more`);
  }

  private async mount(access: 'ro' | 'rw'): Promise<void> {
    await this.host.mustRun('mount', ['--bind', '-o', `${access},${FLAGS}`, this.paths.disk, this.paths.mount]);
  }
}
