import * as fs from 'node:fs';
import * as path from 'node:path';
import { POOLS_FOLDER, poolLabel } from '../../../../lib/model/features/pools/spec';
import { describeError } from '../../../platform/errors';
import { ensureFolder, isMountPoint } from '../../../platform/folders';
import type { Host } from '../../../platform/host';
import { setAsideAndReport } from '../../../platform/stored-file';
import type { Manifest } from '../manifest';
import { LATE_VIEW_FOLDER, LINKS_FOLDER, versionPaths } from './layout';
import { entriesOf, wasSetAside } from './strays';

/*
 * ECS binds a host path the way `docker run -v` does: what is missing is created, and the task starts on an
 * empty folder. Docker gives up only if it cannot create it: below a dangling link, or in a read-only folder.
 */

/** No pool's name starts with a dot. */
const DRAFT = '.new';
const NOWHERE = 'this-node-has-no-pools';

/** For a node without pools, where tasks may yet ask for one that a later deploy added. */
export function refuseAllPools(host: Host): void {
  const folder = host.path(POOLS_FOLDER);
  fs.mkdirSync(path.dirname(folder), { recursive: true });
  if (!fs.lstatSync(folder, { throwIfNoEntry: false })) fs.symlinkSync(NOWHERE, folder);
}

/** Undoes `refuseAllPools`. Tasks may be starting, so there is no moment with a folder that Docker can write to. */
export async function admitPools(host: Host): Promise<void> {
  if (leadsTo(host.path(POOLS_FOLDER), NOWHERE)) await mountLinks(host);
}

/** Shows the links, read-only, where tasks look for them. */
export async function mountLinks(host: Host): Promise<void> {
  const [links, pools, lateView] = [host.path(LINKS_FOLDER), host.path(POOLS_FOLDER), host.path(LATE_VIEW_FOLDER)];
  const isLate = leadsTo(pools, NOWHERE) || leadsTo(pools, path.basename(lateView));
  const view = isLate ? lateView : pools;
  for (const folder of [links, view]) ensureFolder(host, folder);
  // If the links' folder was removed and made again, the bind mount still shows the old one.
  if (isMountPoint(host, view) && fs.statSync(view).ino !== fs.statSync(links).ino)
    await host.mustRun('umount', [view]);
  if (!isMountPoint(host, view)) await host.mustRun('mount', ['--bind', links, view]);
  await host.mustRun('mount', ['-o', 'remount,bind,ro', view]);
  if (isLate) replaceLink(pools, path.basename(lateView), `${pools}${DRAFT}`);
}

function replaceLink(link: string, target: string, draft: string): void {
  fs.rmSync(draft, { force: true, recursive: true });
  fs.symlinkSync(target, draft);
  fs.renameSync(draft, link);
}

/** The plain name is last, so that it marks a publication as complete. */
function linksOf(host: Host, { name, definition }: Manifest): string[] {
  const labels = new Set([poolLabel(name, definition.source?.version), name]);
  return [...labels].map((label) => path.join(host.path(LINKS_FOLDER), label));
}

function leadsTo(link: string, target: string): boolean {
  try {
    return fs.readlinkSync(link) === target;
  } catch {
    return false;
  }
}

export const hasLink = (host: Host, name: string) => fs.existsSync(path.join(host.path(LINKS_FOLDER), name));

/** The names under which tasks find a version, such as `weights` and `weights@v3`. */
export function labelsOf(host: Host, id: string): string[] {
  const folder = host.path(LINKS_FOLDER);
  const names = entriesOf(host, folder).map(({ name }) => name);
  return names.filter((name) => leadsTo(path.join(folder, name), versionPaths(host, id).data));
}

/** Sets aside whatever is not a link to one of `ids`, since a task that asked for its name would be given it. */
export function clearStrayLinks(host: Host, ids: readonly string[]): void {
  const folder = host.path(LINKS_FOLDER);
  for (const { name } of entriesOf(host, folder)) {
    const link = path.join(folder, name);
    if (name === DRAFT || wasSetAside(name) || ids.some((id) => leadsTo(link, versionPaths(host, id).data))) continue;
    setAsideAndReport(host, link, 'it is not a link to a version of a pool');
  }
}

export function isPublished(host: Host, version: Manifest): boolean {
  return linksOf(host, version).every((link) => leadsTo(link, versionPaths(host, version.id).data));
}

const labelLinkOf = (host: Host, version: Manifest) => linksOf(host, version).slice(0, -1);

export function hasLabel(host: Host, version: Manifest): boolean {
  return labelLinkOf(host, version).some((link) => leadsTo(link, versionPaths(host, version.id).data));
}

export const publish = (host: Host, version: Manifest) => link(host, version, linksOf(host, version));
export const publishLabel = (host: Host, version: Manifest) => link(host, version, labelLinkOf(host, version));

/** Docker follows a link when a container starts, so running tasks keep what they have. */
function link(host: Host, version: Manifest, links: readonly string[]): void {
  const folder = host.path(LINKS_FOLDER);
  if (ensureFolder(host, folder)) {
    mountLinks(host).catch((error) =>
      host.damagedFiles.report(folder, `${folder} was made again, and tasks cannot see it: ${describeError(error)}`),
    );
  }
  for (const each of links) replaceLink(each, versionPaths(host, version.id).data, path.join(folder, DRAFT));
}

export function unpublish(host: Host, version: Manifest): void {
  for (const link of linksOf(host, version))
    if (leadsTo(link, versionPaths(host, version.id).data)) fs.unlinkSync(link);
}
