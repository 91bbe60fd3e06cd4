import assert from 'node:assert/strict';
import type { Manifest } from '../../../../../agent/features/pools/manifest';
import type { PoolStorage } from '../../../../../agent/features/pools/ports';
import { poolLabel } from '../../../../../lib/model/features/pools/spec';
import { sum } from '../../../../../lib/model/quantities';

interface Entry {
  manifest: Manifest;
  /** The size of its tmpfs, from the mount until the unmount and the end of its last user. */
  size: number;
  isMounted: boolean;
  isSealed: boolean;
  users: number;
}

const labelOf = ({ name, definition }: Manifest) => poolLabel(name, definition.source?.version);

const isOnDisk = ({ manifest }: Entry) => manifest.definition.instanceStore === true;

/** A kernel's side of pools. Each operation is split where the real one can be cut short. */
export class SimulatedStorage {
  readonly entries = new Map<string, Entry>();
  /** Version ids by pool name, and by label. */
  readonly links = new Map<string, string>();
  /** The loads under way. Call one to end it, with a cause if it is to fail. */
  loads: ((failure?: string) => void)[] = [];
  readonly forgottenInUse: string[] = [];
  usedMiB = 0;
  /** The kernel's memory for each version's files, which its size does not limit. */
  filesMiB = 0;
  hidesUsers = false;
  sourceRefusal?: string;
  /** MiB of the instance store. */
  diskMiB: number | undefined = 60 * 1024;
  /** How many loads have begun. */
  begun = 0;

  /** MiB that the versions of a pool may be taking. */
  memoryOf(name: string): number {
    const taking = [...this.entries.values()].filter(({ isMounted, users }) => isMounted || users > 0);
    const own = taking.filter((entry) => entry.manifest.name === name && !isOnDisk(entry));
    return sum(own.map(({ size }) => size));
  }

  /** MiB that versions may be taking of the instance store, where files stay until they are forgotten. */
  diskOf(name?: string): number {
    const own = [...this.entries.values()].filter(({ manifest }) => manifest.name === (name ?? manifest.name));
    return sum(own.filter(isOnDisk).map(({ size }) => size));
  }

  /** What a task that starts now would get, if it asks for `weights` or `weights@v1`. */
  offered(name: string): Entry | undefined {
    return this.links.has(name) ? this.entries.get(this.links.get(name)) : undefined;
  }

  powerOff(): void {
    for (const [id, entry] of this.entries) {
      if (isOnDisk(entry) && entry.manifest.phase === 'loaded') entry.users = 0;
      else this.entries.delete(id);
    }
    this.links.clear();
  }

  /** For one life of the agent. `step` comes before each effect, and throws if the agent has died. */
  port(step: () => void): PoolStorage {
    this.loads = [];
    const update = ({ id }: Manifest, change: Partial<Manifest>) => {
      step();
      const entry = this.entries.get(id);
      entry.manifest = { ...entry.manifest, ...change };
    };
    const change = ({ id }: Manifest, fields: Partial<Entry>) => {
      step();
      Object.assign(this.entries.get(id), fields);
    };
    const link = (name: string, { id }: Manifest) => {
      step();
      this.links.set(name, id);
    };
    const unlink = (version: Manifest) => {
      step();
      for (const [name, id] of this.links) if (id === version.id) this.links.delete(name);
    };
    const hasLink = (name: string, { id, phase }: Manifest) => phase === 'loaded' && this.links.get(name) === id;
    const countUsers = async (versions: readonly Manifest[]) =>
      new Map(versions.map(({ id }) => [id, this.hidesUsers ? 0 : (this.entries.get(id)?.users ?? 0)]));
    return {
      versions: () =>
        [...this.entries.values()].map(({ manifest }) => ({
          ...manifest,
          published: hasLink(manifest.name, manifest) && hasLink(labelOf(manifest), manifest),
          offeredByLabel: manifest.superseded && hasLink(labelOf(manifest), manifest),
        })),
      begin: (name, target) => {
        step();
        this.begun++;
        const manifest: Manifest = { version: 1, id: `${name}.${this.begun}`, name, ...target, phase: 'loading' };
        this.entries.set(manifest.id, { manifest, size: 0, isMounted: false, isSealed: false, users: 0 });
        return manifest;
      },
      load: async (version, { signal }) => {
        try {
          change(version, { isMounted: true, size: version.definition.size });
          const failure = await new Promise<string | undefined>((resolve) => {
            this.loads.push(resolve);
            signal?.addEventListener('abort', () => resolve('aborted'));
          });
          change(version, { isSealed: !failure });
          if (this.entries.get(version.id).manifest.phase !== 'loading') return;
          update(version, failure ? { phase: 'failed', failure } : { phase: 'loaded' });
        } catch {
          // The agent has died.
        }
      },
      publish: (version) => {
        update(version, { served: true, superseded: undefined });
        for (const name of new Set([labelOf(version), version.name])) link(name, version);
        if (version.withheld) update(version, { withheld: undefined });
      },
      supersede: (version) => {
        update(version, { superseded: true, withheld: undefined });
        link(labelOf(version), version);
      },
      withhold: (version) => {
        update(version, { withheld: true });
        unlink(version);
      },
      resize: async (version, size) => {
        const { definition } = version;
        update(version, { resizing: true, definition: { ...definition, size: Math.max(size, definition.size) } });
        if (size < Math.min(this.usedMiB, this.entries.get(version.id).size)) throw new Error('too small a size');
        change(version, { size });
        update(version, { resizing: undefined, definition: { ...definition, size } });
      },
      retire: (version, { letGo }) => {
        unlink(version);
        update(version, { phase: version.phase === 'detached' ? 'detached' : 'retired', letGo });
      },
      detach: async (version) => {
        change(version, { isMounted: false });
        update(version, { phase: 'detached' });
      },
      countUsers,
      countTasks: countUsers,
      forget: async ({ id }) => {
        step();
        const entry = this.entries.get(id);
        assert(!entry.isMounted);
        // Whoever still uses it keeps its memory, whatever the agent believes.
        if (entry.users > 0) this.forgottenInUse.push(id);
        this.entries.delete(id);
      },
      usedBytes: ({ id }) => (Math.min(this.usedMiB, this.entries.get(id).size) + this.filesMiB) * 2 ** 20,
      diskMiB: () => this.diskMiB,
      sourceRefusal: async () => this.sourceRefusal,
    };
  }
}
