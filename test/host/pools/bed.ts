import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { POOLS_FOLDER } from '../../../lib/model/features/pools/spec';
import { type Bed, type BedNode, type Docker, eventually, requireIsolation, requireTools } from '../bed';
import type { BedNodeOptions } from '../bed/bed';
import { installDockerUnit } from '../bed/docker-unit';

/** Busybox and `shared-memory`. The agent never pulls an image of `localhost/`. */
export const TOOLS_IMAGE = 'localhost/tools';

export interface PoolNodeOptions extends BedNodeOptions {
  /** Imports the images of standing pools' loaders, before the node boots. */
  readonly importImages?: (docker: Docker) => Promise<void>;
}

/** Boots a node that really mounts, sees real processes, and registers the runtimes that its boot installs. */
export async function launchPoolNode(bed: Bed, { importImages, ...options }: PoolNodeOptions = {}): Promise<BedNode> {
  requireIsolation();
  const node = await bed.launch({
    ...options,
    holdAt: 'boot',
    standIns: {
      mount: 'exec /bin/mount "$@"',
      umount: 'exec /bin/umount "$@"',
      ...options.standIns,
    },
  });
  showProcesses(node.instance.root);
  installDockerUnit(node.instance.root);
  // Docker makes the node's cgroup only for its first container.
  fs.mkdirSync(path.join('/sys/fs/cgroup/memory', node.docker.cgroup), { recursive: true });
  await importImages?.(node.docker);
  await node.instance.resume();
  await node.whole();
  return node;
}

/** Unmounts what the nodes mounted, without which their folders cannot be removed, and stops the bed. */
export async function stopPoolBed(bed: Bed): Promise<void> {
  for (const node of bed.sandbox.nodes) {
    await node.daemon.kill();
    const points = fs
      .readFileSync('/proc/self/mountinfo', 'utf8')
      .split('\n')
      .map((line) => line.split(' ')[4]);
    for (const point of points.filter((each) => each?.startsWith(`${node.root}/`)).reverse()) {
      execFileSync('umount', ['--lazy', point]);
    }
  }
  await bed.stop();
}

/** The real /proc, but for the files with which the sandbox plays an instance type. */
function showProcesses(root: string): void {
  const [proc, played] = ['proc', 'played-proc'].map((name) => path.join(root, name));
  fs.renameSync(proc, played);
  fs.mkdirSync(proc);
  execFileSync('mount', ['-t', 'proc', 'proc', proc]);
  for (const file of ['meminfo', 'sys/kernel/random/boot_id']) {
    execFileSync('mount', ['--bind', path.join(played, file), path.join(proc, file)]);
  }
}

export async function importTools(docker: Docker): Promise<void> {
  requireTools('gcc');
  const root = fs.mkdtempSync(path.join(os.tmpdir(), 'tools-'));
  const bin = path.join(root, 'bin');
  fs.chmodSync(root, 0o755);
  fs.mkdirSync(bin);
  fs.copyFileSync('/bin/busybox', path.join(bin, 'busybox'));
  execFileSync(path.join(bin, 'busybox'), ['--install', bin]);
  execFileSync('gcc', ['-static', '-o', path.join(bin, 'shared-memory'), path.join(__dirname, 'shared-memory.c')]);
  await docker.importImage(TOOLS_IMAGE, root, ['ENV PATH=/bin', 'CMD ["sleep", "86400"]']);
}

/** Starts a sleeping task with `source`, such as `weights@v1/small`, at /data, and asks for no protection. */
export function runWith(node: BedNode, source: string, container = {}) {
  const mountPoints = [{ sourceVolume: 'pool', containerPath: '/data', readOnly: false }];
  return node.runTask(
    { image: TOOLS_IMAGE, mountPoints, stopTimeout: 0, ...container },
    { volumes: [{ name: 'pool', host: { sourcePath: `${POOLS_FOLDER}/${source}` } }] },
  );
}

export async function poolOn(node: BedNode, name: string) {
  return (await node.status()).pools.find((pool) => pool.name === name);
}

export function expectPool(node: BedNode, name: string, expected: object | undefined): Promise<void> {
  return eventually(async () => {
    const pool = await poolOn(node, name);
    if (expected) expect(pool).toMatchObject(expected);
    else expect(pool).toBeUndefined();
  });
}
