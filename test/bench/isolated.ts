import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { runIsolated } from '../host/isolation';
import type { Figures } from './statistics';

/** Runs a script of this folder in namespaces of its own. Its first argument is the file for its figures. */
export async function measureIsolated(script: string, ...args: string[]): Promise<Figures> {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'bench-'));
  try {
    const result = path.join(folder, 'figures.json');
    const code = await runIsolated([
      process.execPath,
      '--import',
      'tsx',
      path.join(__dirname, script),
      result,
      ...args,
    ]);
    if (code !== 0) throw new Error(`${script} exited with ${code}`);
    return JSON.parse(fs.readFileSync(result, 'utf8'));
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}

/** The end of such a script. */
export async function handBack(measuring: Promise<Figures>): Promise<never> {
  try {
    fs.writeFileSync(process.argv[2], JSON.stringify(await measuring));
  } catch (error) {
    console.error(error);
    process.exit(1);
  }
  process.exit(0);
}
