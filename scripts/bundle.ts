import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { buildSync } from 'esbuild';
import * as tar from 'tar';
import { version } from '../package.json';

/* Builds `bundle/`: the CLI, the agent, and the archive of the agent that instances download, unless it is up to date. */

const root = path.join(__dirname, '..');
const output = path.join(root, 'bundle');
const cache = path.join(root, '.cache');
const lastBuilt = path.join(cache, 'bundle.sha256');

function bundle(outdir: string, entryPoints: Record<string, string>, external: string[] = []): void {
  buildSync({
    absWorkingDir: root,
    entryPoints,
    external,
    outdir,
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

function buildAgent(folder: string): void {
  // The daemon is a file of its own, so that the local verbs never parse the SDK.
  bundle(
    folder,
    { 'ecs-hpc-agent': 'agent/main.ts', daemon: 'agent/daemon.ts', 'join-ipc': 'agent/features/pools/join-ipc.ts' },
    ['./daemon.js'],
  );
  bundle(folder, {
    'hub-loader': 'agent/features/pools/hub-loader/main.ts',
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

/** What the bundles are made from. The lock file in `node_modules` tells what is installed, rather than what should be. */
const INPUTS = [
  'agent',
  'bin',
  'lib',
  'scripts/bundle.ts',
  'tsconfig.json',
  'package.json',
  'package-lock.json',
  'node_modules/.package-lock.json',
];

/** A hash of those of the files and folders that exist. */
function fingerprint(paths: readonly string[]): string {
  const hash = createHash('sha256');
  for (const each of paths.filter((it) => fs.existsSync(path.join(root, it)))) {
    const isFolder = fs.statSync(path.join(root, each)).isDirectory();
    for (const file of isFolder ? filesIn(path.join(root, each)).map((it) => path.join(each, it)) : [each]) {
      hash.update(`${file}\0`).update(fs.readFileSync(path.join(root, file)));
    }
  }
  return hash.digest('hex');
}

function build(): void {
  // Built aside and moved in file by file, so that a running sandbox never finds a file missing.
  const staging = fs.mkdtempSync(path.join(cache, 'bundle-'));
  try {
    buildAgent(path.join(staging, 'agent'));
    bundle(path.join(staging, 'cli'), { 'ecs-hpc': 'bin/ecs-hpc/main.ts' });
    for (const file of filesIn(staging)) {
      fs.mkdirSync(path.dirname(path.join(output, file)), { recursive: true });
      fs.renameSync(path.join(staging, file), path.join(output, file));
    }
  } finally {
    fs.rmSync(staging, { recursive: true });
  }
}

for (const folder of [output, cache]) fs.mkdirSync(folder, { recursive: true });
// Hashed before the build, so that a file saved during it is built next time.
const inputs = fingerprint(INPUTS);
// The output counts too, so that a missing or edited file is built again.
const stamp = () => `${inputs} ${fingerprint(['bundle'])}`;
if (!fs.existsSync(lastBuilt) || fs.readFileSync(lastBuilt, 'utf8') !== stamp()) {
  build();
  fs.writeFileSync(lastBuilt, stamp());
}
