import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { Host } from '../../../../../agent/platform/host';
import { StandInGpus } from '../../../../sandbox/node/gpus/gpus';
import { Processes } from '../../../../sandbox/node/processes';
import { offlineEnv } from '../../../../support/offline-env';

const AGENT = path.join(__dirname, '../../../../../bundle/agent/ecs-hpc-agent.js');

/** A root with GPUs and nothing else: no spec, no daemon and no AWS. */
export class FakeGpuHost {
  readonly root = fs.mkdtempSync(path.join(os.tmpdir(), 'gpu-'));
  readonly gpus = new StandInGpus(this.root);
  readonly env = { ...offlineEnv(), PATH: `${this.root}/usr/local/bin${path.delimiter}${process.env.PATH}` };
  readonly host = new Host(this.root, this.env);
  private readonly processes = new Processes();

  constructor(count: number) {
    this.gpus.install(count);
  }

  write(onNode: string, text: string, mode = 0o644): void {
    fs.mkdirSync(path.dirname(this.host.path(onNode)), { recursive: true });
    fs.writeFileSync(this.host.path(onNode), text, { mode });
  }

  setCommand(name: string, script: string): void {
    this.write(`/usr/local/bin/${name}`, `#!/bin/sh\n${script}\n`, 0o755);
  }

  /** Starts the bundled agent. */
  start(words: string) {
    const args = [AGENT, ...words.split(' '), '--root', this.root];
    return this.processes.start(process.execPath, args, { cwd: this.root, env: this.env });
  }

  async json(words: string) {
    const { code, stdout, stderr } = await this.start(`${words} --json`).ended;
    return { code, json: JSON.parse(stdout), stderr };
  }

  async remove(): Promise<void> {
    await this.processes.killAll();
    fs.rmSync(this.root, { recursive: true });
  }
}

/** Returns a maker of machines that are removed after the file's tests. */
export function useMachines(): (count: number) => FakeGpuHost {
  const all: FakeGpuHost[] = [];
  afterAll(() => Promise.all(all.map((machine) => machine.remove())));
  return (count) => all[all.push(new FakeGpuHost(count)) - 1];
}
