import * as fs from 'node:fs';
import { NODE_PATHS } from '../../../lib/model/layout';
import { type CoreReply, UPGRADE_RUNNING } from '../../../lib/model/protocol';
import { InputError, quote } from '../../../lib/model/quantities';
import type { CoreSpec } from '../../../lib/model/spec';
import { readIfPresent, writeAtomically } from '../../platform/files';
import type { Host } from '../../platform/host';
import { tryLock, UPGRADE_LOCK } from './lock';
import { runningBuild, startAgent, stopAgent } from './unit';
import { Versions } from './versions';

export interface UpgradeOptions {
  /** The `s3://` URL of the archive. */
  readonly source: string;
  readonly sha256: string;
  /** The build that the archive holds. */
  readonly build: string;
  readonly dryRun?: boolean;
}

const FORMATS = [
  ['source', /^s3:\/\/[a-z0-9][a-z0-9.-]+\/[^\p{Cc}]+$/u, 'a URL such as s3://BUCKET/KEY'],
  ['sha256', /^[0-9a-f]{64}$/, '64 lower-case hexadecimal digits'],
  ['build', /^[0-9a-f]{12}$/, '12 lower-case hexadecimal digits'],
] as const;

/**
 * Moves the node to another build of the agent, or leaves it on the one it has.
 * Only the agent's own unit is restarted. Placeholders are ECS tasks, and hold their room meanwhile.
 */
export async function upgrade(host: Host, options: UpgradeOptions): Promise<CoreReply> {
  let reply: CoreReply;
  try {
    checkOptions(options);
    reply = { outcome: 'done', message: await upgradeAlone(host, options) };
  } catch (error) {
    reply = { outcome: 'refused', message: messageOf(error) };
  }
  return options.dryRun ? { ...reply, dryRun: true } : reply;
}

function checkOptions(options: UpgradeOptions): void {
  for (const [name, format, expected] of FORMATS) {
    const value = options[name];
    if (!format.test(value)) throw new InputError(`--${name} ${quote(value)} is not allowed; give ${expected}`);
  }
}

async function upgradeAlone(host: Host, options: UpgradeOptions): Promise<string> {
  const unlock = tryLock(host.path(UPGRADE_LOCK));
  if (!unlock) throw new Error(`${UPGRADE_RUNNING} on this node; try again when it has ended`);
  try {
    return await moveToBuild(host, options);
  } finally {
    unlock();
  }
}

async function moveToBuild(host: Host, { source, sha256, build, dryRun }: UpgradeOptions): Promise<string> {
  // This waits for a node that is still booting. An agent that is down may be upgraded: that can be the cure.
  const running = await runningBuild(host);
  if (running === undefined && !fs.existsSync(host.path(NODE_PATHS.gate))) {
    throw new Error(`this node did not finish starting up; see ${NODE_PATHS.bootLog}`);
  }

  const versions = new Versions(host);
  if (running === build && versions.current() === build) return `already at build ${build}`;
  const previous = running !== undefined && versions.has(running) ? running : versions.current();
  if (dryRun) return `would upgrade from build ${previous} to ${build}`;

  try {
    const fetched = await versions.fetch(source, sha256, regionOf(host));
    if (fetched !== build) throw new Error(`${source} holds build ${fetched}, not ${build}`);
    await switchOver(host, versions, previous, build);
  } finally {
    // Processes of the previous build, this one among them, may still load its files.
    versions.keepOnly([previous, versions.current()]);
  }
  return `upgraded from build ${previous} to ${build}`;
}

/** Read without the spec's schema, since an upgrade is the cure for a spec of a later format. */
function regionOf(host: Host): string {
  const file = host.path(NODE_PATHS.spec);
  try {
    return (JSON.parse(readIfPresent(file) ?? '') as CoreSpec).region;
  } catch (error) {
    throw new Error(`cannot read the Region from ${file}: ${messageOf(error)}`);
  }
}

async function switchOver(host: Host, versions: Versions, previous: string, build: string): Promise<void> {
  const stateFile = host.path(NODE_PATHS.state);
  const stateBefore = readIfPresent(stateFile);
  const start = async (each: string) => {
    if (versions.current() !== each) versions.use(each);
    await startAgent(host, each);
  };

  try {
    await start(build);
  } catch (error) {
    const failure = `build ${build} did not come up: ${messageOf(error)}`;
    try {
      await restoreFormat(host, stateFile, stateBefore);
      await start(previous);
    } catch (second) {
      throw new Error(`${failure}; nor did build ${previous} after the rollback: ${messageOf(second)}`);
    }
    throw new Error(`${failure}; rolled back to build ${previous}`);
  }
}

/** State that is still in the old format stays as it is: it may record stops and requests that came since. */
async function restoreFormat(host: Host, stateFile: string, before: string | undefined): Promise<void> {
  if (formatOf(readIfPresent(stateFile)) === formatOf(before)) return;
  await stopAgent(host);
  const now = readIfPresent(stateFile);
  if (now !== undefined) fs.copyFileSync(stateFile, `${stateFile}.rolled-back`);
  if (before === undefined) fs.rmSync(stateFile);
  else writeAtomically(stateFile, before);
}

function formatOf(state: string | undefined): unknown {
  try {
    return JSON.parse(state ?? '').version;
  } catch {
    return undefined;
  }
}

function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
