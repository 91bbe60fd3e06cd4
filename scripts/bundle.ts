import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { buildSync } from 'esbuild';
import * as tar from 'tar';
import { version } from '../package.json';

/* Builds `bundle/`: the CLI, the agent, and the archive of the agent that instances download. */

const root = path.join(__dirname, '..');
const output = path.join(root, 'bundle');
// Built aside and moved in file by file, so that a running sandbox never finds a file missing.
fs.mkdirSync(output, { recursive: true });
const staging = fs.mkdtempSync(path.join(output, '.staging-'));

function bundle(folder: string, entryPoints: Record<string, string>, external: string[] = []): void {
  buildSync({
    absWorkingDir: root,
    entryPoints,
    external,
    outdir: path.join(staging, folder),
    bundle: true,
    minify: true,
    platform: 'node',
    target: 'node20',
    // The SDK's ES modules shake down to half the size of its CommonJS build.
    mainFields: ['module', 'main'],
    supported: { 'dynamic-import': false },
    legalComments: 'eof',
    logLevel: 'warning',
  });
}

function filesIn(folder: string): string[] {
  return fs
    .readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((file) => fs.statSync(path.join(folder, file)).isFile())
    .sort();
}

function buildAgent(): void {
  const folder = path.join(staging, 'agent');
  // The daemon is a file of its own, so that the local verbs never parse the SDK.
  bundle(
    'agent',
    { 'ecs-hpc-agent': 'agent/main.ts', daemon: 'agent/daemon.ts', 'join-ipc': 'agent/features/pools/join-ipc.ts' },
    ['./daemon.js'],
  );
  bundle('agent', {
    's3-loader': 'agent/features/pools/s3-loader/main.ts',
    's3-loader-worker': 'agent/features/pools/s3-loader/worker.ts',
  });
  fs.cpSync(path.join(root, 'agent/install'), path.join(folder, 'install'), { recursive: true });

  const hash = createHash('sha256');
  for (const file of filesIn(folder)) hash.update(`${file}\0`).update(fs.readFileSync(path.join(folder, file)));
  fs.writeFileSync(
    path.join(folder, 'build.json'),
    JSON.stringify({ version, build: hash.digest('hex').slice(0, 12) }),
  );

  // Equal sources give an equal archive, so that a reinstall does not change users' launch templates.
  for (const file of filesIn(folder)) fs.chmodSync(path.join(folder, file), 0o755);
  tar.create(
    { file: `${folder}.tar.gz`, cwd: folder, gzip: true, portable: true, mtime: new Date('2020-01-01'), sync: true },
    filesIn(folder),
  );
}

try {
  buildAgent();
  bundle('cli', { 'ecs-hpc': 'bin/ecs-hpc/main.ts' });
  for (const file of filesIn(staging)) {
    fs.mkdirSync(path.dirname(path.join(output, file)), { recursive: true });
    fs.renameSync(path.join(staging, file), path.join(output, file));
  }
} finally {
  fs.rmSync(staging, { recursive: true });
}
