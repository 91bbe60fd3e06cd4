import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { LOADER_MEMORY_MIB } from '../../../../lib/model/features/pools/source';
import type { PoolDefinition } from '../../../../lib/model/features/pools/spec';
import { BYTES_PER_MIB, quote } from '../../../../lib/model/quantities';
import { describeError } from '../../../platform/errors';
import { isMountPoint } from '../../../platform/folders';
import type { Host } from '../../../platform/host';
import { MANIFEST_VERSION, type Manifest } from '../manifest';
import type { LoadOptions, PoolStorage, Recall, Version } from '../ports';
import type { Target } from '../schemas';
import { sparseFilesIn } from './audit';
import { backingOf } from './backing';
import { PoolCgroup } from './cgroup';
import { type Copy, copyFiles } from './copy';
import { fileLimit, type TmpfsUse, tmpfsUse, tooManyFiles } from './file-limit';
import { DISK_FOLDER, poolOfId, tagOf, VERSIONS_FOLDER, versionPaths } from './layout';
import { admitPools, clearStrayLinks, hasLabel, isPublished, publish, publishLabel, unpublish } from './links';
import { removeLoader, runLoader } from './loader-container';
import { Manifests } from './manifests';
import { diskRefusal, instanceStoreMiB } from './room';
import { entriesOf, Strays } from './strays';
import { countTasks, countUsers } from './users';

/** With the wait for placeholders, a request is still answered before its sender gives up. */
const SOURCE_CHECK_MS = 20_000;
/** Freeing or allocating a terabyte of small pages takes minutes. */
const SLOW_COMMAND = { timeoutMs: 15 * 60_000 };

const isOurs = (name: string) => name.startsWith(tagOf('')) && poolOfId(name.slice(tagOf('').length)) !== undefined;
const removeTree = (folder: string) => fs.promises.rm(folder, { recursive: true, force: true });

/** Without reading all of a folder that may have millions of entries. */
async function isEmpty(folder: string): Promise<boolean> {
  for await (const _ of await fs.promises.opendir(folder)) return false;
  return true;
}

export class HostPools implements PoolStorage {
  private readonly manifests: Manifests;
  private readonly diskStrays: Strays;
  private admitting?: Promise<void>;

  constructor(
    private readonly host: Host,
    private readonly region: string,
  ) {
    this.manifests = new Manifests(host);
    this.diskStrays = new Strays(host, host.path(DISK_FOLDER));
  }

  versions(recall: Recall = () => undefined): Version[] {
    const { host } = this;
    const versions = this.manifests.all(recall);
    clearStrayLinks(
      host,
      versions.map(({ id }) => id),
    );
    const onDisk = entriesOf(host, host.path(DISK_FOLDER));
    this.diskStrays.note(onDisk.filter(({ name }) => !isOurs(name) && name !== 'lost+found'));
    return versions.map((version) => ({
      ...version,
      published: version.phase === 'loaded' && isPublished(host, version),
      offeredByLabel: version.phase === 'loaded' && version.superseded && hasLabel(host, version),
      needsBound: !version.bounded && !version.definition.source,
    }));
  }

  begin(name: string, target: Target): Manifest {
    const id = `${name}.${randomBytes(4).toString('hex')}`;
    const version: Manifest = { ...target, version: MANIFEST_VERSION, id, name, phase: 'loading', bounded: true };
    this.manifests.create(version);
    return version;
  }

  async load(version: Manifest, options: LoadOptions): Promise<void> {
    const outcome = await this.fill(version, options).then(
      (findings) => ({ phase: 'loaded' as const, ...findings }),
      (error) => {
        // To a loader, this looks like a pool with too little room for its data.
        const isOutOfFiles = this.useOf(version)?.isOutOfFiles;
        return {
          phase: 'failed' as const,
          failure: isOutOfFiles ? tooManyFiles(version.definition) : describeError(error),
        };
      },
    );
    if (this.manifests.get(version.id)?.phase === 'loading') this.update(version, outcome);
  }

  publish(version: Manifest): void {
    this.update(version, { served: true, superseded: undefined });
    publish(this.host, version);
    if (version.withheld) this.update(version, { withheld: undefined });
  }

  supersede(version: Manifest): void {
    this.update(version, { superseded: true, withheld: undefined });
    publishLabel(this.host, version);
  }

  withhold(version: Manifest): void {
    this.update(version, { withheld: true });
    unpublish(this.host, version);
  }

  async resize(version: Manifest, size: number): Promise<void> {
    const { definition } = version;
    this.update(version, { resizing: true, definition: { ...definition, size: Math.max(size, definition.size) } });
    await backingOf(this.host, version).resize(size);
    this.update(version, { resizing: undefined, bounded: true, definition: { ...definition, size } });
  }

  retire(version: Manifest, { letGo }: { readonly letGo: boolean }): void {
    unpublish(this.host, version);
    this.update(version, { phase: version.phase === 'detached' ? 'detached' : 'retired', letGo });
  }

  async detach(version: Manifest): Promise<void> {
    const { host } = this;
    const { mount, ipc } = versionPaths(host, version.id);
    // One whose record was pieced together may still have its label.
    unpublish(host, version);
    await new PoolCgroup(host, version.id).killAll();
    if (version.definition.source?.loader && !version.served) await removeLoader(host, version.id);
    else if (version.restored) await removeLoader(host, version.id).catch(() => undefined);
    // Its users keep the memory, and nothing can measure it afterwards.
    this.update(version, { loadedBytes: this.usedBytes(version) });
    for (const point of [ipc, mount]) {
      // Not lazily: a process on the host that has a file open shows in no mount table afterwards.
      if (isMountPoint(host, point)) await host.mustRun('umount', [point], SLOW_COMMAND);
      // This also takes it from containers that only bound a parent folder, as monitoring agents do.
      await removeTree(point);
    }
    this.update(version, { phase: 'detached' });
  }

  countUsers(versions: readonly Manifest[]): Promise<Map<string, number>> {
    return countUsers(
      this.host,
      versions.map(({ id }) => id),
    );
  }

  countTasks(versions: readonly Manifest[]): Promise<Map<string, number>> {
    return countTasks(
      this.host,
      versions.map(({ id }) => id),
    );
  }

  async forget({ id }: Manifest): Promise<void> {
    const { disk, folder } = versionPaths(this.host, id);
    new PoolCgroup(this.host, id).remove();
    await removeTree(disk);
    fs.rmSync(folder, { recursive: true, force: true });
  }

  usedBytes(version: Manifest): number {
    return Math.max(version.loadedBytes ?? 0, this.useOf(version)?.bytes ?? 0);
  }

  diskMiB(): number | undefined {
    return instanceStoreMiB(this.host);
  }

  async sourceRefusal(definition: PoolDefinition): Promise<string | undefined> {
    const signal = AbortSignal.timeout(SOURCE_CHECK_MS);
    const into = this.host.path(VERSIONS_FOLDER);
    return copyFiles(this.host, { ...this.copyOf(definition), into, signal }).then(
      () => undefined,
      (error) => (signal.aborted ? undefined : describeError(error)),
    );
  }

  /** Removes the files on disk whose versions went with the last boot. */
  async sweepDisk(recall?: Recall): Promise<void> {
    const disk = this.host.path(DISK_FOLDER);
    const known = this.versions(recall).map(({ id }) => tagOf(id));
    for (const { name } of entriesOf(this.host, disk)) {
      if (!isOurs(name) || known.includes(name)) continue;
      const folder = path.join(disk, name);
      await removeTree(folder).catch((error) =>
        this.host.damagedFiles.report(
          folder,
          `${folder} is left over, and cannot be removed (${describeError(error)})`,
        ),
      );
    }
  }

  private async fill(
    version: Manifest,
    { onProgress, signal = new AbortController().signal }: LoadOptions,
  ): Promise<Pick<Manifest, 'loadedBytes' | 'replacedFiles'>> {
    const { host } = this;
    const { definition, id } = version;
    const { source, uid = -1, gid = -1, mode = source ? 0o755 : 0o1777 } = definition;
    const { mount, data } = versionPaths(host, id);
    const backing = backingOf(host, version);
    const cgroup = new PoolCgroup(host, id);
    this.admitting ??= admitPools(host).finally(() => {
      this.admitting = undefined;
    });
    await this.admitting;
    fs.mkdirSync(mount);
    await backing.create();
    fs.mkdirSync(data);
    fs.chownSync(data, uid, gid);
    // A loader's image may run as anyone. What it creates takes the pool's group.
    fs.chmodSync(data, 0o777 | (gid < 0 ? 0 : 0o2000));

    if (source) cgroup.create((definition.size + LOADER_MEMORY_MIB) * BYTES_PER_MIB);
    const copied = await copyFiles(host, { ...this.copyOf(definition), into: data, cgroup, signal, onProgress });
    if (source?.loader) {
      onProgress?.(undefined);
      await runLoader(host, version, source.loader, signal);
      await removeLoader(host, id);
      for await (const { file, size } of sparseFilesIn(data)) {
        if (definition.ipcNamespace) continue;
        const { code, stderr } = await host.run(...cgroup.wrap('fallocate', ['-l', String(size), file]), SLOW_COMMAND);
        const name = quote(path.relative(data, file));
        if (code !== 0)
          throw new Error(`cannot fill the holes in ${name}, of ${size} bytes: ${stderr}; raise the pool's size`);
      }
    }
    fs.chmodSync(data, mode);
    if (!source) return { loadedBytes: 0 };
    if (!definition.ipcNamespace && (await isEmpty(data))) throw new Error('the loader wrote nothing to /pool');
    const sealed = await backing.seal();
    const loadedBytes = definition.ipcNamespace ? sealed : Math.max(sealed, copied.bytes);
    return { loadedBytes, replacedFiles: copied.replacedFiles };
  }

  private copyOf(definition: PoolDefinition): Pick<Copy, 'region' | 'definition' | 'refusalOf'> {
    const refusalOf: Copy['refusalOf'] = ({ files, totalBytes }) => {
      if (definition.ipcNamespace) return diskRefusal(this.host, totalBytes);
      return files > fileLimit(definition) ? tooManyFiles(definition, files) : undefined;
    };
    return { region: this.region, definition, refusalOf };
  }

  private useOf({ id, definition }: Manifest): TmpfsUse | undefined {
    return definition.ipcNamespace ? undefined : tmpfsUse(versionPaths(this.host, id).mount);
  }

  private update({ id }: Manifest, change: Partial<Manifest>): void {
    this.manifests.update(id, change);
  }
}
