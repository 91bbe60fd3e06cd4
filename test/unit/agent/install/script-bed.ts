import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import * as tar from 'tar';

export const INSTALL = path.join(__dirname, '../../../../agent/install');

/** The scripts see these and a test's stand-ins, and so can reach no real systemctl, aws, dnf or docker. */
const TOOLS = `bash cat chmod cp date grep gzip head install jq ldd ln mkdir mktemp mv readlink rm sed sha256sum sleep
  sync tail tar tee timeout touch`.split(/\s+/);

const locate = (tool: string) =>
  process.env.PATH.split(path.delimiter)
    .map((folder) => path.join(folder, tool))
    .find((file) => fs.existsSync(file));

const missing = process.platform === 'linux' ? TOOLS.filter((tool) => !locate(tool)) : ['Linux'];
if (missing.length > 0) console.warn(`Skipping the tests of the boot scripts, which need ${missing.join(', ')}.`);

export const describeScripts = missing.length === 0 ? describe : describe.skip;

/** A folder that stands for a node's root, for running one script at a time without being root. */
export class ScriptBed {
  readonly root = fs.mkdtempSync(path.join(os.tmpdir(), 'ecs-hpc-scripts-'));

  constructor() {
    fs.mkdirSync(this.path('bin'));
    for (const tool of TOOLS) fs.symlinkSync(locate(tool), this.path(`bin/${tool}`));
    this.write('calls', '');
  }

  path(file: string): string {
    return path.join(this.root, file);
  }

  has(file: string): boolean {
    return fs.existsSync(this.path(file));
  }

  read(file: string): string {
    return fs.readFileSync(this.path(file), 'utf8');
  }

  write(file: string, content: string | Buffer): void {
    fs.mkdirSync(path.dirname(this.path(file)), { recursive: true });
    // It may be a link to a real tool.
    fs.rmSync(this.path(file), { force: true });
    fs.writeFileSync(this.path(file), content, { mode: 0o755 });
  }

  /** A program that records its arguments and then runs `body`, in which `$tries` counts its runs from 1. */
  standIn(name: string, body = ''): void {
    const record = `echo "${name} $*" >>"$ECS_HPC_ROOT/calls"; tries=$(grep -c '^${name} ' "$ECS_HPC_ROOT/calls")`;
    this.write(`bin/${name}`, `#!/bin/bash\n${record}\n${body}\n`);
  }

  calls(prefix = ''): string[] {
    return this.read('calls')
      .split('\n')
      .filter((line) => line !== '' && line.startsWith(prefix));
  }

  /** Makes the file `archive`, of `build` with the real install files, and returns its sha256. */
  archive(build: string): string {
    fs.cpSync(INSTALL, this.path('packed/install'), { recursive: true });
    this.write('packed/build.json', JSON.stringify({ build }));
    tar.create({ file: this.path('archive'), cwd: this.path('packed'), gzip: true, sync: true }, ['.']);
    return createHash('sha256')
      .update(fs.readFileSync(this.path('archive')))
      .digest('hex');
  }

  bash(args: string[], env = {}) {
    const { status, stdout, stderr } = spawnSync(this.path('bin/bash'), args, {
      env: { PATH: this.path('bin'), ECS_HPC_ROOT: this.root, ECS_HPC_NODE: this.path('bin/node'), ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
      encoding: 'utf8',
      timeout: 30_000,
    });
    return { code: status, stdout, stderr };
  }

  run(script: string, args: string[] = [], env = {}) {
    return this.bash([path.join(INSTALL, script), ...args], env);
  }

  remove(): void {
    fs.rmSync(this.root, { recursive: true });
  }
}

/** For the stand-in of `aws s3 cp`. */
export const SERVE_ARCHIVE = 'cp "$ECS_HPC_ROOT/archive" "${@: -1}"';
