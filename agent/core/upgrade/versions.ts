import * as fs from 'node:fs';
import * as path from 'node:path';
import { NODE_PATHS } from '../../../lib/model/layout';
import type { Host } from '../../platform/host';
import { retry } from '../../platform/retry';

const FETCH_ATTEMPTS = 3;
const FETCH_TIMEOUT_MS = 60_000;

/** The builds installed under `versions/`, and the `current` link that says which one runs. */
export class Versions {
  private readonly folder: string;
  private readonly link: string;

  constructor(private readonly host: Host) {
    this.folder = host.path(`${NODE_PATHS.install}/versions`);
    this.link = host.path(`${NODE_PATHS.install}/current`);
  }

  current(): string {
    return path.basename(fs.readlinkSync(this.link));
  }

  has(build: string): boolean {
    return fs.existsSync(path.join(this.folder, build));
  }

  /** Downloads and unpacks an archive as the first boot does, and returns the build that it holds. */
  async fetch(source: string, sha256: string, region: string): Promise<string> {
    const args = [path.join(this.link, 'install/fetch-agent.sh'), source, sha256, region, this.folder];
    const download = async () => {
      const { code, stdout, stderr } = await this.host.run('bash', args, { timeoutMs: FETCH_TIMEOUT_MS });
      if (code === 0) return stdout.trim();
      // Only the last attempt's error is seen.
      throw new Error(`the download failed ${FETCH_ATTEMPTS} times: ${stderr.trim().slice(-500) || 'it timed out'}`);
    };
    return retry(download, { attempts: FETCH_ATTEMPTS, pauseMs: 0 });
  }

  /** Moves the link in one step. */
  use(build: string): void {
    const next = `${this.link}.next`;
    fs.rmSync(next, { force: true });
    fs.symlinkSync(`versions/${build}`, next);
    fs.renameSync(next, this.link);
  }

  keepOnly(builds: readonly string[]): void {
    for (const name of fs.readdirSync(this.folder).filter((each) => !builds.includes(each))) {
      // Renamed first, because a folder that has a build's name is trusted to be whole.
      const obsolete = path.join(this.folder, `.old-${process.pid}-${name}`);
      fs.renameSync(path.join(this.folder, name), obsolete);
      fs.rmSync(obsolete, { recursive: true });
    }
  }
}
