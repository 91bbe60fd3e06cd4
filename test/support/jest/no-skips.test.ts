import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';

test.each([
  ['test', 0],
  ['test.skip', 1],
])('a run with a %s exits with %i', (kind, status) => {
  const rootDir = fs.mkdtempSync(path.join(os.tmpdir(), 'skips-'));
  try {
    fs.writeFileSync(path.join(rootDir, 'a.test.js'), `test('first', () => {}); ${kind}('second', () => {});`);
    const config = { rootDir, transform: {}, reporters: [path.join(__dirname, 'no-skips.js')] };
    const run = spawnSync(process.execPath, [require.resolve('jest/bin/jest'), '--config', JSON.stringify(config)]);
    expect([run.status, run.stderr.includes('a.test.js: second')]).toEqual([status, status === 1]);
  } finally {
    fs.rmSync(rootDir, { recursive: true });
  }
});
