import { NODE_PATHS } from '../../../../lib/model/layout';
import type { Host } from '../../../platform/host';

/** Under /run, so that the records of the mounts go when the mounts do. */
export const VERSIONS_FOLDER = '/run/ecs-hpc/pool-versions';
/** The files of pools on the instance store, and of those with an IPC namespace. */
export const DISK_FOLDER = NODE_PATHS.poolFiles;

/** The name of the pool in a version's id. Nothing if the text is no such id. */
export const poolOfId = (id: string) => /^([A-Za-z0-9][\w.-]{0,39})\.[0-9a-f]{8}$/.exec(id)?.[1];

/** Names a version's mount and cgroup. It stays in its users' mount tables even after the host has unmounted it. */
export const tagOf = (id: string) => `ecs-hpc-pool.${id}`;

export function idOfTag(tag: string): string | undefined {
  const id = tag.slice(tagOf('').length);
  return tag === tagOf(id) && poolOfId(id) ? id : undefined;
}

export interface VersionPaths {
  readonly folder: string;
  readonly manifest: string;
  readonly mount: string;
  /** What tasks get. It lies below the mount point, so that it does not exist while nothing is mounted. */
  readonly data: string;
  readonly ipc: string;
  /** Lists the files in memory that a later load can reuse. */
  readonly index: string;
  /** What `mount` shows, unless that is a tmpfs. The rest lies in it. */
  readonly disk: string;
  readonly files: string;
  readonly diskIndex: string;
  readonly checkpoint: string;
  readonly record: string;
}

/** Each pass calls this many times, and `path.join` is slow without the optimizer, which the daemon turns off. */
export function versionPaths(host: Host, id: string): VersionPaths {
  const folder = host.path(`${VERSIONS_FOLDER}/${id}`);
  const disk = host.path(`${DISK_FOLDER}/${tagOf(id)}`);
  return {
    folder,
    manifest: `${folder}/manifest.json`,
    mount: `${folder}/mount`,
    data: `${folder}/mount/data`,
    ipc: `${folder}/ipc`,
    index: `${folder}/index`,
    disk,
    files: `${disk}/data`,
    diskIndex: `${disk}/index`,
    checkpoint: `${disk}/checkpoint`,
    record: `${disk}/manifest.json`,
  };
}
