import * as fs from 'node:fs';
import * as path from 'node:path';
import { poolLabel } from '../../../../lib/model/features/pools/spec';
import { describeError } from '../../../platform/errors';
import { ensureFolder } from '../../../platform/folders';
import type { Host } from '../../../platform/host';
import { setAsideAndReport } from '../../../platform/stored-file';
import { DRAFT, LINKS_FOLDER, leadsTo, mountLinks, replaceLink, targetOf } from '../../../platform/task-links';
import type { Manifest } from '../manifest';
import { versionPaths } from './layout';
import { entriesOf, wasSetAside } from './strays';

/** The plain name is last, so that it marks a publication as complete. */
function linksOf(host: Host, { name, definition }: Manifest): string[] {
  const labels = new Set([poolLabel(name, definition.source?.version), name]);
  return [...labels].map((label) => path.join(host.path(LINKS_FOLDER), label));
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
  const targets = new Set<string | undefined>(ids.map((id) => versionPaths(host, id).data));
  for (const { name } of entriesOf(host, folder)) {
    const link = path.join(folder, name);
    // No pool's name starts with a dot, so no task could ask for such a link as a pool.
    if (name.startsWith('.') || wasSetAside(name) || targets.has(targetOf(link))) continue;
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
