import { once } from 'node:events';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { LOADER_FOLDER, LOADER_MEMORY_MIB, type Loader } from '../../../../lib/model/features/pools/spec';
import { formatMemory } from '../../../../lib/model/quantities';
import type { Host } from '../../../platform/host';
import type { Manifest } from '../schemas';
import { tagOf, versionPaths } from './layout';

const PULL_TRIES = 3;
const PULL_PAUSE_MS = 2000;
const PULL_TIMEOUT_MS = 60 * 60_000;
const RUN_TIMEOUT_MS = 12 * 60 * 60_000;
const ECR_REGISTRY = /^(\d{12}\.dkr\.ecr(?:-fips)?\.([a-z0-9-]+)\.[a-z0-9.-]+)\//;

/** Runs a version's loader to its end, and throws the cause unless it succeeds. `removeLoader` clears up. */
export async function runLoader(host: Host, version: Manifest, loader: Loader, signal: AbortSignal): Promise<void> {
  const name = tagOf(version.id);
  const aborted = once(signal, 'abort');
  const unlessAborted = async (work: Promise<unknown>) => {
    await Promise.race([work, aborted]);
    signal.throwIfAborted();
  };
  signal.throwIfAborted();
  const login = path.join(versionPaths(host, version.id).folder, 'docker');
  await unlessAborted(
    pull(host, loader.image, login, signal).finally(() => fs.rmSync(login, { recursive: true, force: true })),
  );
  // The words may be many, or private, so the error does not repeat them.
  const started = await host.run('docker', runArguments(host, version, loader));
  if (started.code !== 0) throw new Error(`the loader did not start: ${started.stderr.trim()}`);
  await unlessAborted(host.mustRun('docker', ['wait', name], { timeoutMs: RUN_TIMEOUT_MS }));

  const state = await host.mustRun('docker', ['inspect', '--format', '{{.State.ExitCode}} {{.State.OOMKilled}}', name]);
  const [code, outOfMemory] = state.trim().split(' ');
  if (outOfMemory === 'true') {
    throw new Error(
      `the loader ran out of memory, with ${formatMemory(version.definition.size)} for the pool and ` +
        `${formatMemory(loader.memory ?? LOADER_MEMORY_MIB)} for itself; raise the pool's size or the loader's memory`,
    );
  }
  if (code === '0') return;
  const { stdout, stderr } = await host.run('docker', ['logs', '--tail', '5', name]);
  const ending = code === '137' ? 'was killed' : `exited with ${code}`;
  throw new Error(`the loader ${ending}: ${(stderr.trim() || stdout.trim() || 'it printed nothing').slice(-300)}`);
}

export async function removeLoader(host: Host, id: string): Promise<void> {
  const { code, stderr } = await host.run('docker', ['rm', '--force', '--volumes', tagOf(id)]);
  if (code !== 0 && !/no such container/i.test(stderr)) throw new Error(`cannot remove its loader: ${stderr.trim()}`);
}

function runArguments(host: Host, { id, name, definition }: Manifest, loader: Loader): string[] {
  const { uid, gid, size } = definition;
  const [program, ...leading] = loader.entryPoint ?? [];
  const memory = `${size + (loader.memory ?? LOADER_MEMORY_MIB)}m`;
  return [
    'run',
    '--detach',
    `--name=${tagOf(id)}`,
    // The pages stay charged here once the container has gone. To systemd, a dash would nest the slice.
    `--cgroup-parent=ecs_hpc_pool.${name.replaceAll('-', '_')}.slice`,
    `--memory=${memory}`,
    `--memory-swap=${memory}`,
    `--mount=type=bind,source=${versionPaths(host, id).data},target=${LOADER_FOLDER}`,
    '--oom-score-adj=1000',
    '--log-driver=json-file',
    '--log-opt=max-size=1m',
    ...(uid === undefined ? [] : [`--user=${uid}${gid === undefined ? '' : `:${gid}`}`]),
    ...(loader.hostNetwork ? ['--network=host'] : []),
    ...Object.entries(loader.environment ?? {}).map(([variable, value]) => `--env=${variable}=${value}`),
    ...(program === undefined ? [] : [`--entrypoint=${program}`]),
    loader.image,
    ...leading,
    ...(loader.command ?? []),
  ];
}

/** Always pulls, so that a refresh gets what a tag means now. */
async function pull(host: Host, image: string, privateFolder: string, signal: AbortSignal): Promise<void> {
  if (image.startsWith('localhost/')) {
    await host.mustRun('docker', ['image', 'inspect', '--format', '{{.Id}}', image]);
    return;
  }
  const login = await ecrLogin(host, image, privateFolder);
  for (let tries = 1; ; tries++) {
    const { code, stderr } = await host.run('docker', [...login, 'pull', '--quiet', image], {
      timeoutMs: PULL_TIMEOUT_MS,
    });
    if (code === 0) return;
    if (tries === PULL_TRIES) throw new Error(`cannot pull ${image}: ${stderr.trim()}`);
    await sleep(PULL_PAUSE_MS, undefined, { signal });
  }
}

/** The options that let Docker pull `image` as the instance role. The password never passes a command line. */
async function ecrLogin(host: Host, image: string, privateFolder: string): Promise<string[]> {
  const [, registry, region] = ECR_REGISTRY.exec(image) ?? [];
  if (!registry || !region) return [];
  const password = (await host.mustRun('aws', ['ecr', 'get-login-password', '--region', region])).trim();
  const auths = { [registry]: { auth: Buffer.from(`AWS:${password}`).toString('base64') } };
  fs.mkdirSync(privateFolder);
  fs.writeFileSync(path.join(privateFolder, 'config.json'), JSON.stringify({ auths }), { mode: 0o600 });
  return ['--config', privateFolder];
}
