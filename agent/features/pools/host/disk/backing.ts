import * as fs from 'node:fs';
import { toMiB } from '../../../../../lib/model/features/pools/status';
import { formatMemory } from '../../../../../lib/model/quantities';
import type { Host } from '../../../../platform/host';
import type { Manifest } from '../../manifest';
import type { Backing, Sealed } from '../backing-port';
import { type VersionPaths, versionPaths } from '../layout';
import { checkpoint } from './checkpoint';
import { survey } from './fingerprint';
import { hasQuotas, needsQuota, quotaUse, setQuota, startQuota } from './quota';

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
    if (!version.definition.source && !hasQuotas(host)) {
      throw new Error(
        "the instance store is mounted without project quotas, so nothing would limit a writable pool's size",
      );
    }
    fs.mkdirSync(paths.disk, { mode: 0o700 });
    fs.mkdirSync(paths.files);
    if (needsQuota(version) && hasQuotas(host)) await startQuota(host, version);
    await this.mount('rw');
  }

  /** For a version that an earlier boot loaded. */
  reopen(): Promise<void> {
    return this.mount(this.version.definition.source ? 'ro' : 'rw');
  }

  async seal(): Promise<Sealed> {
    const { host, version, paths } = this;
    await host.mustRun('mount', ['-o', `remount,bind,${this.flags('ro')}`, paths.mount]);
    const { bytes, fingerprint } = await survey(paths.files);
    if (toMiB(bytes) > version.definition.size) {
      throw new Error(
        `its files take ${formatMemory(toMiB(bytes))}, and the pool is ${formatMemory(version.definition.size)}; raise its size`,
      );
    }
    await checkpoint(host, version.id);
    return { bytes, fingerprint };
  }

  async resize(size: number): Promise<void> {
    const { host, version } = this;
    // Unlike a tmpfs, a quota takes a limit below the use.
    const used = toMiB(diskBytes(host, version));
    if (used > size) throw new Error(`its files take ${formatMemory(used)}; give that or more`);
    if (needsQuota(version) && hasQuotas(host)) await setQuota(host, version, size);
  }

  private async mount(access: 'ro' | 'rw'): Promise<void> {
    await this.host.mustRun('mount', ['--bind', '-o', this.flags(access), this.paths.disk, this.paths.mount]);
  }

  private flags(access: 'ro' | 'rw'): string {
    return `${access},nosuid,nodev,noatime${this.version.definition.source ? '' : ',nosymfollow'}`;
  }
}

/** What a version's files take. Nothing for one that is being downloaded. */
export function diskBytes(host: Host, { id, definition, fingerprint, loadedBytes = 0 }: Manifest): number {
  return fingerprint === undefined && (!definition.source || definition.source.loader)
    ? (quotaUse(host, id)?.bytes ?? loadedBytes)
    : loadedBytes;
}
