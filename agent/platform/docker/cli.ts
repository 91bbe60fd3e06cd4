import type { CommandResult, Host } from '../host';

const PULL_TIMEOUT_MS = 60 * 60_000;
const WAIT_TIMEOUT_MS = 12 * 60 * 60_000;

export interface ContainerExit {
  readonly code: string;
  readonly wasOutOfMemory: boolean;
}

/**
 * Every use of the `docker` command. `DockerApi` is for callers that cannot wait for a process to start.
 *
 * These calls are rare, and stay on the command for two reasons. It does work that the API leaves to its clients:
 * it finds registry credentials, reads a pull's errors from its progress, and separates a log's two streams.
 * And a node under `ECS_HPC_ROOT` may have a stand-in for the command and no socket, yet must boot and retire.
 */
export class DockerCli {
  constructor(private readonly host: Pick<Host, 'run' | 'mustRun'>) {}

  async defaultRuntime(): Promise<string> {
    return (await this.mustRun(['info', '--format', '{{.DefaultRuntime}}'])).trim();
  }

  /** Where Docker keeps its data, and whether its images are with containerd instead. */
  async storage(): Promise<{ folder: string; isInContainerd: boolean }> {
    const info = await this.mustRun(['info', '--format', '{{.DockerRootDir}}\n{{.DriverStatus}}']);
    const [folder = '', driver = ''] = info.split('\n');
    return { folder, isInContainerd: driver.includes('io.containerd.snapshotter') };
  }

  /** The running containers that have `label`, each with the values of `wanted`, which must hold no space. */
  async listRunning(label: string, wanted: readonly string[]): Promise<{ id: string; values: string[] }[]> {
    const format = ['{{.ID}}', ...wanted.map((name) => `{{.Label "${name}"}}`)].join(' ');
    const lines = await this.mustRun(['ps', '--filter', `label=${label}`, '--format', format]);
    return lines
      .split('\n')
      .filter(Boolean)
      .map((line) => line.split(' '))
      .map(([id = '', ...values]) => ({ id, values }));
  }

  async stop(ids: readonly string[], graceSeconds: number): Promise<void> {
    if (ids.length > 0) await this.mustRun(['stop', '-t', String(graceSeconds), '--', ...ids]);
  }

  /** Throws unless Docker has the image. */
  async requireImage(image: string): Promise<void> {
    await this.mustRun(['image', 'inspect', '--format', '{{.Id}}', image]);
  }

  /** True unless Docker says that it does not. */
  async hasImage(image: string): Promise<boolean> {
    const { stderr } = await this.run(['image', 'inspect', '--format', '{{.Id}}', '--', image]);
    return !/no such image/i.test(stderr);
  }

  /** Leaves an image that a container uses, and is content if there is none. */
  async removeUnusedImage(image: string): Promise<void> {
    const { code, stderr } = await this.run(['image', 'rm', '--', image], PULL_TIMEOUT_MS);
    if (code !== 0 && !/no such image|conflict/i.test(stderr))
      throw new Error(`cannot remove ${image}: ${stderr.trim()}`);
  }

  /** The names of those that were built or loaded here. */
  async imagesFromNoRegistry(): Promise<string[]> {
    const lines = await this.mustRun(['images', '--digests', '--format', '{{.Repository}}:{{.Tag}} {{.Digest}}']);
    const images = lines.split('\n').map((line) => line.split(' '));
    return images.flatMap(([name = '', digest]) => (digest === '<none>' && !name.includes('<none>') ? [name] : []));
  }

  async save(images: readonly string[], file: string): Promise<void> {
    await this.mustRun(['save', '--output', file, '--', ...images], PULL_TIMEOUT_MS);
  }

  async load(file: string): Promise<void> {
    await this.mustRun(['load', '--quiet', '--input', file], PULL_TIMEOUT_MS);
  }

  /** @param configFolder holds a `config.json` to use in place of root's */
  async pull(image: string, configFolder?: string, signal?: AbortSignal): Promise<void> {
    const config = configFolder === undefined ? [] : ['--config', configFolder];
    const { code, stderr } = await this.host.run('docker', [...config, 'pull', '--quiet', image], {
      timeoutMs: PULL_TIMEOUT_MS,
      signal,
    });
    if (code !== 0) throw new Error(`cannot pull ${image}: ${stderr.trim()}`);
  }

  /** Starts a container, and returns Docker's complaint if it cannot. That omits `args`, which may be private. */
  async start(args: readonly string[]): Promise<string | undefined> {
    const { code, stderr } = await this.run(['run', '--detach', ...args]);
    return code === 0 ? undefined : stderr.trim();
  }

  async wait(name: string): Promise<void> {
    await this.mustRun(['wait', name], WAIT_TIMEOUT_MS);
  }

  async exitOf(name: string): Promise<ContainerExit> {
    const state = await this.mustRun(['inspect', '--format', '{{.State.ExitCode}} {{.State.OOMKilled}}', name]);
    const [code = '', outOfMemory] = state.trim().split(' ');
    return { code, wasOutOfMemory: outOfMemory === 'true' };
  }

  /** What the last lines of a container's log have of its stderr, or else of its stdout. */
  async lastOutput(name: string, lines: number): Promise<string> {
    const { stdout, stderr } = await this.run(['logs', '--tail', String(lines), name]);
    return stderr.trim() || stdout.trim();
  }

  /** Removes a container and its volumes, and returns Docker's complaint if it cannot. It may be gone already. */
  async remove(name: string): Promise<string | undefined> {
    const { code, stderr } = await this.run(['rm', '--force', '--volumes', name]);
    return code === 0 || /no such container/i.test(stderr) ? undefined : stderr.trim();
  }

  private run(args: readonly string[], timeoutMs?: number): Promise<CommandResult> {
    return this.host.run('docker', args, { timeoutMs });
  }

  private mustRun(args: readonly string[], timeoutMs?: number): Promise<string> {
    return this.host.mustRun('docker', args, { timeoutMs });
  }
}
