import type { ChildProcess } from 'node:child_process';
import * as path from 'node:path';
import { DamagedFiles } from './damaged-files';
import { processTree, signalTree } from './processes';

export interface CommandResult {
  /** 127 when the command could not be started, as when it is not on `PATH`; 124 when it ran out of time or was cancelled. */
  readonly code: number;
  readonly stdout: string;
  readonly stderr: string;
}

export interface CommandOptions {
  /** @default one minute */
  readonly timeoutMs?: number;
  /** Cancels the command. It and its descendants get SIGTERM, and SIGKILL if they outlast their grace. */
  readonly signal?: AbortSignal;
}

const MAX_OUTPUT_BYTES = 1024 * 1024;
/** For a cancelled command to clear up. Nobody waits for it. */
const CANCEL_GRACE_MS = 10_000;

/** Ends a command and its descendants, or only the command where /proc cannot be read. */
function endCommand(child: ChildProcess, graceMs: number): void {
  // The id of a child that has ended may be another process's by now.
  const tree = child.exitCode === null && child.signalCode === null ? processTree(child.pid) : [];
  const send = (signal: NodeJS.Signals) => (tree.length > 0 ? signalTree(tree, signal) : child.kill(signal));
  const kill = () => {
    send('SIGKILL');
    child.stdout?.destroy();
    child.stderr?.destroy();
    child.unref();
  };
  if (graceMs === 0) kill();
  else {
    send('SIGTERM');
    setTimeout(kill, graceMs).unref();
  }
}

/** The machine that the agent runs on, or a folder that stands for one. */
export class Host {
  readonly damagedFiles = new DamagedFiles();
  private readonly root?: string;

  constructor(
    root?: string,
    private readonly env: NodeJS.ProcessEnv = process.env,
  ) {
    const given = root || env.ECS_HPC_ROOT;
    this.root = given ? path.resolve(given) : undefined;
  }

  get isReal(): boolean {
    return this.root === undefined;
  }

  path(absolute: string): string {
    return path.join(this.root ?? '/', absolute);
  }

  get metadataUrl(): string | undefined {
    return this.address('AWS_EC2_METADATA_SERVICE_ENDPOINT', 'http://169.254.169.254');
  }

  get introspectionUrl(): string | undefined {
    return this.address('ECS_HPC_INTROSPECTION_URL', 'http://127.0.0.1:51678');
  }

  get dockerSocket(): string | undefined {
    return /^unix:\/\/(.+)/.exec(this.address('DOCKER_HOST', 'unix:///var/run/docker.sock') ?? '')?.[1];
  }

  /** Under a root there are no defaults: a folder that stands for a machine must never reach the real one's services. */
  private address(variable: string, onRealHost: string): string | undefined {
    return this.env[variable] || (this.isReal ? onRealHost : undefined);
  }

  /** Runs a command without a shell. It never rejects, and returns on time even if the command cannot be killed. */
  async run(command: string, args: readonly string[], options: CommandOptions = {}): Promise<CommandResult> {
    const { spawn } = process.getBuiltinModule('node:child_process');
    const { timeoutMs = 60_000, signal } = options;
    const cancelled = `${command} was cancelled`;
    if (signal?.aborted) return { code: 124, stdout: '', stderr: cancelled };
    const env = this.isReal
      ? this.env
      : {
          ...this.env,
          ECS_HPC_ROOT: this.root,
          DOCKER_HOST: this.env.DOCKER_HOST || `unix://${this.path('/var/run/docker.sock')}`,
        };
    let child: ChildProcess;
    try {
      child = spawn(command, args, { env, stdio: ['ignore', 'pipe', 'pipe'] });
    } catch (error) {
      // Node emits some failures to start, and throws others, such as a lack of memory.
      return { code: 127, stdout: '', stderr: (error as Error).message };
    }
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'] as const) {
      // With no file descriptor left, the child has no pipes, and only emits its error.
      child[name]?.setEncoding('utf8').on('data', (text: string) => {
        if (output[name].length < MAX_OUTPUT_BYTES) output[name] += text;
      });
    }
    return new Promise((resolve) => {
      const finish = (code: number, stderr = output.stderr) => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', cancel);
        resolve({ code, stdout: output.stdout, stderr });
      };
      const timer = setTimeout(() => {
        endCommand(child, 0);
        finish(124, `${command} did not finish within ${timeoutMs} ms`);
      }, timeoutMs);
      const cancel = () => {
        endCommand(child, CANCEL_GRACE_MS);
        finish(124, cancelled);
      };
      signal?.addEventListener('abort', cancel);
      child.on('error', (error) => finish(127, error.message));
      child.on('close', (code) => finish(code ?? 128));
    });
  }

  /** Like `run`, for commands whose failure is an error. */
  async mustRun(command: string, args: readonly string[], options?: CommandOptions): Promise<string> {
    const { code, stdout, stderr } = await this.run(command, args, options);
    if (code !== 0)
      throw new Error(`${[command, ...args].join(' ')} exited with ${code}: ${stderr.trim().slice(-500)}`);
    return stdout;
  }
}
