import * as fs from 'node:fs';
import type { PoolDefinition } from '../../../../lib/model/features/pools/spec';
import { toMiB } from '../../../../lib/model/features/pools/status';
import { BYTES_PER_MIB, formatMemory, sum } from '../../../../lib/model/quantities';
import { ensureFolder } from '../../../platform/folders';
import type { Host } from '../../../platform/host';
import type { Manifest } from '../manifest';
import type { Backing, Sealed } from './backing-port';
import { DiskFolder } from './disk/backing';
import { fileLimit, tmpfsUse } from './file-limit';
import { DISK_FOLDER, tagOf, type VersionPaths, versionPaths } from './layout';
import { checkNumaRoom } from './room';

export function backingOf(host: Host, version: Manifest): Backing {
  if (version.definition.instanceStore) return new DiskFolder(host, version);
  const paths = versionPaths(host, version.id);
  return version.definition.ipcNamespace
    ? new IpcNamespace(host, version.definition, paths)
    : new Tmpfs(host, version, paths);
}

class Tmpfs implements Backing {
  constructor(
    private readonly host: Host,
    private readonly version: Manifest,
    private readonly paths: VersionPaths,
  ) {}

  async create(): Promise<void> {
    checkNumaRoom(this.host, this.version.definition);
    const { size, source, numa, hugePages = source !== undefined } = this.version.definition;
    const options = [
      this.flags('rw'),
      `size=${size}m`,
      `nr_inodes=${fileLimit({ size, source })}`,
      'mode=0755',
      // `always` would spend 2 MiB on every small file.
      ...(hugePages ? ['huge=within_size'] : []),
      ...(numa ? [`mpol=${numa}`] : []),
    ];
    await this.host.mustRun('mount', ['-t', 'tmpfs', '-o', options.join(), tagOf(this.version.id), this.paths.mount]);
    fs.mkdirSync(this.paths.data);
  }

  async seal(): Promise<Sealed> {
    await this.host.mustRun('mount', ['-o', `remount,${this.flags('ro')}`, this.paths.mount]);
    return { bytes: tmpfsUse(this.paths.mount)?.bytes ?? 0 };
  }

  async resize(size: number): Promise<void> {
    const { source } = this.version.definition;
    // The kernel refuses a limit below the use.
    const files = Math.max(fileLimit({ size, source }), tmpfsUse(this.paths.mount)?.files ?? 0);
    const options = `remount,${this.flags(source ? 'ro' : 'rw')},size=${size}m,nr_inodes=${files}`;
    await this.host.mustRun('mount', ['-o', options, this.paths.mount]);
  }

  private flags(access: 'ro' | 'rw'): string {
    // Where tasks can write, one could plant a link that leads the next task's `subPath` out onto the host.
    return `${access},nosuid,nodev${this.version.definition.source ? '' : ',nosymfollow'}`;
  }
}

/** Every version has its own namespace, so keys that programs derive from inode numbers cannot meet. */
class IpcNamespace implements Backing {
  constructor(
    private readonly host: Host,
    private readonly definition: PoolDefinition,
    private readonly paths: VersionPaths,
  ) {}

  async create(): Promise<void> {
    const { disk, mount, ipc } = this.paths;
    ensureFolder(this.host, this.host.path(DISK_FOLDER));
    fs.mkdirSync(disk, { recursive: true, mode: 0o700 });
    await this.host.mustRun('mount', ['--bind', disk, mount]);
    await this.host.mustRun('mount', ['-o', 'remount,bind,rw,nosuid,nodev', mount]);
    fs.writeFileSync(ipc, '');
    await this.host.mustRun('unshare', [`--ipc=${ipc}`, 'true']);
    await this.resize(this.definition.size);
    fs.mkdirSync(this.paths.data);
  }

  async seal(): Promise<Sealed> {
    await this.host.mustRun('mount', ['-o', 'remount,bind,ro,nosuid,nodev', this.paths.mount]);
    const used = await this.segmentBytes();
    if (used === 0)
      throw new Error('the loader left no System V segment; have it load its data and exit without removing it');
    return { bytes: used };
  }

  async resize(size: number): Promise<void> {
    // Unlike a tmpfs, the kernel takes a limit below the use.
    const used = toMiB(await this.segmentBytes());
    if (used > size) throw new Error(`its segments take ${formatMemory(used)}; give that or more`);
    const limit = `echo $((${size * BYTES_PER_MIB} / $(getconf PAGESIZE))) >/proc/sys/kernel/shmall`;
    await this.inside('sh', '-c', limit);
  }

  private async segmentBytes(): Promise<number> {
    const [, ...rows] = (await this.inside('cat', '/proc/sysvipc/shm')).trim().split('\n');
    return sum(rows.map((row) => Number(row.trim().split(/\s+/)[3])));
  }

  private inside(...command: string[]): Promise<string> {
    return this.host.mustRun('nsenter', [`--ipc=${this.paths.ipc}`, ...command]);
  }
}
