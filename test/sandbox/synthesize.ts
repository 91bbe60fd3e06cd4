import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { promisify } from 'node:util';
import { offlineEnv } from '../support/offline-env';

const ROOT = path.join(__dirname, '../..');

export interface SynthesizeOptions {
  /** A CDK app in TypeScript. Defaults to the example. */
  readonly app?: string;
  /** Defaults to a new temporary folder, which is the caller's to remove. */
  readonly outdir?: string;
  readonly env?: NodeJS.ProcessEnv;
  /** As `cdk synth -c` gives it. */
  readonly context?: Record<string, string>;
}

/**
 * Runs an app as the CDK CLI would, with the context in cdk.json, and returns its cloud assembly's folder.
 * Within one run of jest, later callers get a copy of the first one's assembly.
 */
export async function synthesize(options: SynthesizeOptions = {}): Promise<string> {
  const { app = 'bin/app.ts', outdir, env, context: given } = options;
  const folder = outdir ?? fs.mkdtempSync(path.join(os.tmpdir(), 'cdk.out-'));
  const { SHARED_ASSEMBLIES } = process.env;
  const shared =
    SHARED_ASSEMBLIES && !env && path.join(SHARED_ASSEMBLIES, encodeURIComponent(app + (JSON.stringify(given) ?? '')));
  if (shared && fs.existsSync(shared)) {
    fs.cpSync(shared, folder, { recursive: true });
    return folder;
  }
  const { context } = JSON.parse(fs.readFileSync(path.join(ROOT, 'cdk.json'), 'utf8'));
  const settings = {
    CDK_OUTDIR: folder,
    CDK_VALIDATION: 'false',
    CDK_CONTEXT_JSON: JSON.stringify({ ...context, ...given, 'aws:cdk:enable-path-metadata': true }),
  };
  try {
    await promisify(execFile)(process.execPath, ['--import', 'tsx', app], {
      cwd: ROOT,
      env: { ...offlineEnv(), ...settings, ...env },
    });
  } catch (error) {
    if (!outdir) fs.rmSync(folder, { recursive: true, force: true });
    throw new Error(`could not synthesize ${app}:\n${error.stderr || error.message}`);
  }
  if (shared) share(folder, shared);
  return folder;
}

/** Copied aside and renamed, since other workers may be reading or sharing the same app. */
function share(assembly: string, shared: string): void {
  const partial = fs.mkdtempSync(`${shared}-`);
  fs.cpSync(assembly, partial, { recursive: true });
  try {
    fs.renameSync(partial, shared);
  } catch (error) {
    if (!fs.existsSync(shared)) throw error;
  }
}
