import * as fs from 'node:fs';
import * as path from 'node:path';
import { POOLS_FOLDER } from '../../../lib/model/features/pools/spec';
import { describeError } from '../../platform/errors';
import { readIfPresent } from '../../platform/files';
import { Host } from '../../platform/host';
import { VERSIONS_FOLDER, versionPaths } from './host/layout';
import { type IpcPoolMount, joined } from './oci-config';

/*
 * Usage: join-ipc.js CONFIG_JSON RUNTIME_LOG
 * Run by install/ipc-runtime.sh while a container is created. It is a bundle of its own, since the task waits for it.
 */

const host = new Host();
const [configFile = '', logFile] = process.argv.slice(2);

function findPool(given: string): IpcPoolMount | undefined {
  if (![POOLS_FOLDER, VERSIONS_FOLDER].some((folder) => given.startsWith(`${host.path(folder)}/`))) return undefined;
  const source = fs.realpathSync.native(given);
  const [id = '', ...below] = path.relative(fs.realpathSync.native(host.path(VERSIONS_FOLDER)), source).split('/');
  if (id === '..' || below[0] !== 'mount') return undefined;
  const paths = versionPaths(host, id);
  if (!fs.existsSync(paths.ipc)) return undefined;
  const pool = id.slice(0, id.lastIndexOf('.'));
  return { pool, source, namespace: paths.ipc, isLoading: isLoading(paths.manifest) };
}

/** A manifest that is damaged must not stop a task. The agent reports it. */
function isLoading(manifest: string): boolean {
  try {
    return JSON.parse(readIfPresent(manifest) ?? '').phase === 'loading';
  } catch {
    return false;
  }
}

try {
  const config = joined(JSON.parse(fs.readFileSync(configFile, 'utf8')), findPool);
  if (config) fs.writeFileSync(configFile, JSON.stringify(config));
} catch (error) {
  const msg = `ecs-hpc: ${describeError(error)}`;
  // containerd reports the last error in the runtime's log, which ECS shows as the task's reason.
  if (logFile) fs.appendFileSync(logFile, `${JSON.stringify({ level: 'error', msg, time: new Date() })}\n`);
  fs.writeFileSync(2, `${msg}\n`);
  process.exitCode = 1;
}
