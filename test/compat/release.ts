import { execFileSync, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import * as path from 'node:path';

/** The first release. Nodes and programs of that age may still be running, so it stays however many follow. */
export const RELEASE = '6e96bd79ac505d6b1f2e885405b884e3b3740937';
export const TODAY = path.join(__dirname, '../..');

const CACHE = path.join(TODAY, '.cache/releases');
const SOURCES = ['agent', 'bin', 'lib', 'scripts', 'package.json', 'tsconfig.json'];

const hasHistory = spawnSync('git', ['cat-file', '-e', `${RELEASE}^{commit}`], { cwd: TODAY }).status === 0;

/** `describe`, where the release can be built. Elsewhere the tests are skipped, which CI does not allow. */
export function describeWithRelease(title: string, tests: () => void): void {
  const why = `commit ${RELEASE} is not here; use a full clone, or run "git fetch --unshallow"`;
  if (hasHistory) describe(title, tests);
  else if (process.env.CI) {
    test(title, () => {
      throw new Error(`cannot test against the release: ${why}`);
    });
  } else describe.skip(`${title} (skipped: ${why})`, tests);
}

/** The release's source tree with its `bundle/`. It lies within today's, and so uses today's `node_modules`. */
export function releasedTree(): string {
  const dependencies = createHash('sha256').update(fs.readFileSync(path.join(TODAY, 'package-lock.json')));
  const tree = path.join(CACHE, `${RELEASE.slice(0, 7)}-${dependencies.digest('hex').slice(0, 12)}`);
  if (fs.existsSync(tree)) return tree;

  // Built aside, since another test file may be at it too.
  fs.mkdirSync(CACHE, { recursive: true });
  const staging = fs.mkdtempSync(path.join(CACHE, 'staging-'));
  try {
    const archive = path.join(staging, 'sources.tar');
    execFileSync('git', ['archive', '--output', archive, RELEASE, ...SOURCES], { cwd: TODAY });
    execFileSync('tar', ['-xf', archive], { cwd: staging });
    execFileSync(process.execPath, ['--import', 'tsx', 'scripts/bundle.ts'], { cwd: staging });
    fs.renameSync(staging, tree);
  } catch (error) {
    if (!fs.existsSync(tree)) throw error;
  } finally {
    fs.rmSync(staging, { recursive: true, force: true });
  }
  return tree;
}
