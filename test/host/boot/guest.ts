import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import type { Reply } from '../../../lib/model/features';
import type { ExternalNode, Sandbox } from '../../sandbox';
import { furnishGpus } from '../../sandbox/node/gpus/guest';
import { hardwareOf } from '../../sandbox/node/hardware';
import { offlineEnv } from '../../support/offline-env';
import { requireIsolation, requireTools } from '../bed';
import { privateLoopback } from '../bed/image-pull';
import { Channel, type Result } from './channel';
import { furnish } from './furnish';

/** What runs a guest: a container here, and a virtual machine in test/vm. */
export interface Machine {
  /** The cached root filesystem. It is never written to. */
  readonly image: string;
  /** The address at which the guest finds the test's loopback. */
  readonly testAddress: string;
  /** Adds what this kind of machine needs to the guest's root, and returns the command that boots it. */
  prepare(guest: Guest): string[];
}

/** An instance of the sandbox that boots its group's user data with real cloud-init and systemd. */
export class Guest {
  /** Returns it powered off, so that the test can first change its files. */
  static async launch(sandbox: Sandbox, machine: Machine, capacity?: string): Promise<Guest> {
    requireIsolation();
    requireTools(machine.image);
    const node = await sandbox.launchExternal({ capacity });
    const guest = new Guest(node);
    guest.channel = await Channel.open(({ config, memoryKiB, cpus }) => {
      node.register(config, memoryKiB, cpus);
      guest.registrations.push({ config, memoryMiB: Math.floor(memoryKiB / 1024), cpus });
    });
    node.runCommand = (script) => guest.run(script);

    const [upper, work] = ['changes', 'work', 'root'].map((name) =>
      fs.mkdirSync(path.join(guest.folder, name), { recursive: true }),
    );
    const layers = `lowerdir=${machine.image},upperdir=${upper},workdir=${work},volatile`;
    execFileSync('mount', ['-t', 'overlay', '-o', layers, 'root', guest.root]);
    const own = { TEST_URL: guest.channel.url, ECS_HPC_REGISTRY_HOST: privateLoopback() };
    const env = Object.entries({ ...offlineEnv({}), ...node.env, ...own }).map(([name, value]) => [
      name,
      value.replace('127.0.0.1', machine.testAddress),
    ]);
    furnish(guest.root, { id: node.id, userData: node.userData, env: Object.fromEntries(env) });
    furnishGpus(guest.root, hardwareOf(node.instanceType).gpus);
    guest.command = machine.prepare(guest);
    return guest;
  }

  readonly folder = fs.mkdtempSync(path.join(os.tmpdir(), 'guest-'));
  readonly root = path.join(this.folder, 'root');
  /** One for each start of the ECS agent. */
  readonly registrations: { config: string; memoryMiB: number; cpus: number }[] = [];
  private channel: Channel;
  private command: string[];
  private process?: ChildProcess;
  private exit?: Promise<unknown>;

  private constructor(readonly node: ExternalNode) {}

  get isOn(): boolean {
    return this.process?.exitCode === null && this.process.signalCode === null;
  }

  get console(): string {
    return fs.readFileSync(path.join(this.folder, 'console'), 'utf8');
  }

  powerOn(): void {
    const output = fs.openSync(path.join(this.folder, 'console'), 'a');
    this.process = spawn(this.command[0], this.command.slice(1), {
      stdio: ['ignore', output, output],
      env: { PATH: process.env.PATH },
    });
    this.exit = once(this.process, 'exit');
    fs.closeSync(output);
  }

  /** Runs a command in bash, as root, once the guest is up. */
  async run(command: string): Promise<Result> {
    const result = await Promise.race([this.channel.run(command), this.off()]);
    if (!result) throw new Error(`the guest went off before it had run "${command}":\n${this.console.slice(-3000)}`);
    return result;
  }

  /** What the command printed. Rejects if it fails. */
  async sh(command: string): Promise<string> {
    const { code, stdout, stderr } = await this.run(command);
    if (code !== 0) throw new Error(`"${command}" exited with ${code}: ${stdout}${stderr}`);
    return stdout.trim();
  }

  async agent(args: string): Promise<Reply> {
    return JSON.parse((await this.run(`ecs-hpc-agent --json ${args}`)).stdout);
  }

  unit(name: string, property: string): Promise<string> {
    return this.sh(`systemctl show -P ${property} ${name}`);
  }

  /** A clean shutdown. Its tasks end with it. */
  async shutDown(): Promise<void> {
    this.channel.run('systemctl poweroff');
    await this.off();
    await this.node.powerOff();
  }

  /** Resolves once the machine is off, whoever turned it off. */
  async off(): Promise<void> {
    await this.exit;
  }

  async close(): Promise<void> {
    this.process?.kill('SIGTERM');
    await this.off();
    this.channel.close();
    execFileSync('umount', ['--recursive', '--lazy', this.root]);
  }
}
