import * as fs from 'node:fs';
import * as path from 'node:path';
import { TASK_LINKS_FOLDER } from '../../lib/model/layout';
import { ensureFolder, isMountPoint } from './folders';
import type { Host } from './host';

/*
 * ECS binds a host path the way `docker run -v` does: what is missing is created, and the task starts on an
 * empty folder. Docker gives up only if it cannot create it: below a dangling link, or in a read-only folder.
 * Every release makes `TASK_LINKS_FOLDER` one or the other.
 */

/** Its writable side. Names that start with a dot are not pools'. */
export const LINKS_FOLDER = '/run/ecs-hpc/pool-links';
/** Where it leads on a node that got its first link while it ran. */
const LATE_VIEW_FOLDER = '/run/ecs-hpc/pools-view';
export const DRAFT = '.new';
const NOWHERE = 'this-node-has-no-pools';

/** For a node without links, where tasks may yet ask for one that a later deploy added. */
export function refuseAllLinks(host: Host): void {
  const folder = host.path(TASK_LINKS_FOLDER);
  fs.mkdirSync(path.dirname(folder), { recursive: true });
  if (!fs.lstatSync(folder, { throwIfNoEntry: false })) fs.symlinkSync(NOWHERE, folder);
}

/** Undoes `refuseAllLinks`. Tasks may be starting, so there is no moment with a folder that Docker can write to. */
export async function admitLinks(host: Host): Promise<void> {
  if (leadsTo(host.path(TASK_LINKS_FOLDER), NOWHERE)) await mountLinks(host);
}

const lastMounting = new WeakMap<Host, Promise<unknown>>();

/** Shows the links, read-only, where tasks look for them. Callers take turns, so that only one makes the mount. */
export function mountLinks(host: Host): Promise<void> {
  const mount = () => mountView(host);
  const turn = lastMounting.get(host)?.then(mount, mount) ?? mount();
  lastMounting.set(host, turn);
  return turn;
}

async function mountView(host: Host): Promise<void> {
  const [links, shown, lateView] = [host.path(LINKS_FOLDER), host.path(TASK_LINKS_FOLDER), host.path(LATE_VIEW_FOLDER)];
  const isLate = leadsTo(shown, NOWHERE) || leadsTo(shown, path.basename(lateView));
  const view = isLate ? lateView : shown;
  for (const folder of [links, view]) ensureFolder(host, folder);
  // If the links' folder was removed and made again, the bind mount still shows the old one.
  if (isMountPoint(host, view) && fs.statSync(view).ino !== fs.statSync(links).ino)
    await host.mustRun('umount', [view]);
  if (!isMountPoint(host, view)) await host.mustRun('mount', ['--bind', links, view]);
  await host.mustRun('mount', ['-o', 'remount,bind,ro', view]);
  if (isLate) replaceLink(shown, path.basename(lateView), `${shown}${DRAFT}`);
}

export function replaceLink(link: string, target: string, draft: string): void {
  fs.rmSync(draft, { force: true, recursive: true });
  fs.symlinkSync(target, draft);
  fs.renameSync(draft, link);
}

/** It does not follow the link. */
export function leadsTo(link: string, target: string): boolean {
  return targetOf(link) === target;
}

/** Nothing if it is not a link. */
export function targetOf(link: string): string | undefined {
  try {
    return fs.readlinkSync(link);
  } catch {
    return undefined;
  }
}
