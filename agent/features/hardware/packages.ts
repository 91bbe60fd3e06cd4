import { setTimeout as sleep } from 'node:timers/promises';
import type { Host } from '../../platform/host';

const ATTEMPTS = 5;
const PAUSE_MS = 3000;

/** From Amazon Linux's own repository, which is in S3 and so within reach of isolated subnets. */
export async function installPackage(host: Host, nameOrFile: string): Promise<void> {
  console.log(`installing ${nameOrFile}`);
  for (let attempt = 1; ; attempt++) {
    try {
      const args = ['install', '-qy', '--setopt=install_weak_deps=False', nameOrFile];
      await host.mustRun('dnf', args, { timeoutMs: 5 * 60_000 });
      return;
    } catch (error) {
      // The SSM agent often holds the RPM lock at boot. A package that does not exist will not come to.
      if (attempt === ATTEMPTS || /Unable to find a match/.test(String(error))) throw error;
      await sleep(PAUSE_MS);
    }
  }
}

export async function ensureCommand(host: Host, command: string, packageName: string): Promise<void> {
  if ((await host.run(command, ['-V'])).code === 127) await installPackage(host, packageName);
}
