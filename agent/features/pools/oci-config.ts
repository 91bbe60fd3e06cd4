/* The parts of an OCI runtime's config.json that joining a pool's IPC namespace concerns. */

export interface OciMount {
  readonly source?: string;
  readonly options?: readonly string[];
}

export interface OciConfig {
  readonly mounts?: readonly OciMount[];
  readonly linux?: { readonly namespaces?: readonly { readonly type: string; readonly path?: string }[] };
}

export interface IpcPoolMount {
  readonly pool: string;
  /** With links followed, so that a refresh cannot come between the namespace and the files. */
  readonly source: string;
  readonly namespace: string;
  readonly isLoading: boolean;
}

/** The configuration with which a container joins the namespace of the pool that it mounts, if it mounts one. */
export function joined(config: OciConfig, find: (source: string) => IpcPoolMount | undefined): OciConfig | undefined {
  const { mounts = [], linux: { namespaces = [] } = {} } = config;
  const found = mounts.map(({ source }) => (source === undefined ? undefined : find(source)));
  const [first, ...others] = found.filter((each) => each !== undefined);
  if (!first) return undefined;

  const other = others.find(({ namespace }) => namespace !== first.namespace);
  if (other) {
    throw new Error(
      `pools "${first.pool}" and "${other.pool}" each have an IPC namespace, and a container can join only one`,
    );
  }
  const own = namespaces.find(({ type }) => type === 'ipc');
  if (!own || own.path) {
    throw new Error(`pool "${first.pool}" has an IPC namespace of its own; leave ipcMode out of the task definition`);
  }
  return {
    ...config,
    mounts: mounts.map((mount, index) => {
      const pool = found[index];
      if (!pool) return mount;
      // The files are on the host's disk, which no read-only superblock protects.
      const access = pool.isLoading ? 'rw' : 'ro';
      const options = (mount.options ?? []).filter((option) => option !== 'rw' && option !== 'ro');
      return { ...mount, source: pool.source, options: [...options, access, 'nosuid', 'nodev'] };
    }),
    linux: {
      ...config.linux,
      namespaces: namespaces.map((each) => (each === own ? { ...own, path: first.namespace } : each)),
    },
  };
}
