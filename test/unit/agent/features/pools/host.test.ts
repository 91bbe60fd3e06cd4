import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { diskRefusal } from '../../../../../agent/features/pools/host/room';
import { installIpcRuntime } from '../../../../../agent/features/pools/host/runtime';
import { HostPools } from '../../../../../agent/features/pools/host/versions';
import { Host } from '../../../../../agent/platform/host';

/* The steps that the host bed cannot show, on a folder with stand-ins for the commands. */

let root: string;
beforeEach(() => {
  root = fs.mkdtempSync(path.join(os.tmpdir(), 'pool-host-'));
});
afterEach(() => fs.rmSync(root, { recursive: true }));

const read = (file: string) => fs.readFileSync(path.join(root, file), 'utf8');

function write(file: string, text: string): void {
  fs.mkdirSync(path.dirname(path.join(root, file)), { recursive: true });
  fs.writeFileSync(path.join(root, file), text, { mode: 0o755 });
}

function hostWith(standIns: Record<string, string>): Host {
  for (const [name, text] of Object.entries({ mount: '', systemctl: '', ...standIns })) {
    write(`bin/${name}`, `#!/bin/sh\ncd "$ECS_HPC_ROOT"\necho "${name} $*" >>calls\n${text}\n`);
  }
  return new Host(root, { ...process.env, PATH: `${root}/bin${path.delimiter}${process.env.PATH}` });
}

describe('the IPC runtime', () => {
  const dockerThatRestarts = { docker: 'cat default 2>/dev/null || echo runc', systemctl: 'echo ecs-hpc >default' };

  test("keeps Docker's other settings, and a second boot neither wraps nor restarts again", async () => {
    write('etc/docker/daemon.json', '{"debug":true}');
    write('etc/docker-runtimes.d/nvidia', 'the original');
    const host = hostWith(dockerThatRestarts);
    await installIpcRuntime(host);
    await installIpcRuntime(host);
    expect(JSON.parse(read('etc/docker/daemon.json'))).toEqual({ debug: true, 'default-runtime': 'ecs-hpc' });
    expect(read('opt/ecs-hpc/runtimes/nvidia')).toBe('the original');
    expect(read('calls').match(/^systemctl .*/gm)).toEqual([
      'systemctl reset-failed docker',
      'systemctl restart docker',
    ]);
  });

  test('leaves a default of nvidia in place, wrapped', async () => {
    write('etc/docker-runtimes.d/nvidia', 'the original');
    await installIpcRuntime(hostWith({ docker: 'echo nvidia' }));
    expect(read('etc/docker-runtimes.d/nvidia')).toContain('ipc-runtime.sh');
    expect(read('calls')).not.toContain('restart');
  });

  test('fails the boot where Docker does not take it, or cannot', async () => {
    await expect(installIpcRuntime(hostWith({ docker: 'echo runc' }))).rejects.toThrow('default runtime is "runc"');
    write('etc/docker/daemon.json', '{"runtimes":{"other":{}}}');
    await expect(installIpcRuntime(hostWith(dockerThatRestarts))).rejects.toThrow('/etc/docker-runtimes.d instead');
  });
});

test('a pool is not mounted on NUMA nodes that lack the room, nor kept on a disk that does', async () => {
  const table = ['MemFree: 10240', 'Inactive(file): 20480', 'Active(anon): 999999'];
  write('sys/devices/system/node/node1/meminfo', table.map((row) => `Node 1 ${row} kB\n`).join(''));
  const host = hostWith({});
  const storage = new HostPools(host, 'us-east-1');
  for (const size of [30, 31]) {
    await storage.load(storage.begin(`of-${size}`, { generation: 1, definition: { size, numa: 'bind:1' } }), {});
  }
  expect(storage.versions().map(({ failure }) => failure)).toEqual([
    undefined,
    expect.stringContaining('30 MiB available'),
  ]);

  write('var/lib/ecs-hpc/state.json', '');
  expect(diskRefusal(host, 2 ** 60)).toContain('larger volume');
});

describe('a loader container', () => {
  const REGISTRY = '111122223333.dkr.ecr.eu-west-1.amazonaws.com';

  async function load(state: string) {
    const docker = `case $1 in --config) cp "$2/config.json" login ;; inspect) echo ${state} ;; esac`;
    const storage = new HostPools(hostWith({ docker, aws: 'echo hunter2' }), 'us-east-1');
    const definition = { size: 64, source: { loader: { image: `${REGISTRY}/loader:1` } } };
    await storage.load(storage.begin('genome', { generation: 1, definition }), {});
    return storage.versions()[0];
  }

  test('is pulled from ECR with a login that is in no command line, and is not kept', async () => {
    const { id } = await load('0 false');
    expect(atob(JSON.parse(read('login')).auths[REGISTRY].auth)).toBe('AWS:hunter2');
    expect(read('calls')).toContain('aws ecr get-login-password --region eu-west-1');
    expect(read('calls')).not.toContain('hunter2');
    expect(fs.readdirSync(path.join(root, 'run/ecs-hpc/pool-versions', id)).sort()).toEqual(['manifest.json', 'mount']);
  });

  test.each([
    ['0 false', 'the loader wrote nothing'],
    ['137 true', 'ran out of memory, with 64 MiB for the pool and 512 MiB for itself'],
  ])('that ends as "%s" fails the load', async (state, cause) => {
    expect(await load(state)).toMatchObject({ phase: 'failed', failure: expect.stringContaining(cause) });
  });
});
