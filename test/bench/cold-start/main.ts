import '../../support/offline';
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { compact } from '../../../lib/node/user-data/compact';
import { Bed, Docker, eventually } from '../../host/bed';
import { pullAsEcsDoes } from '../../host/bed/image-pull';
import { launchPoolNode, runWith, stopPoolBed } from '../../host/pools/bed';
import type { LocalNode } from '../../sandbox';
import { NOT_LOADED } from '../../sandbox/node/gpus/gpus';
import { BOOT_SCRIPT } from '../../sandbox/node/local-node';
import { S3_ENDPOINT, startS3Server, uploadFolder } from '../pools/s3-server';
import { median } from '../statistics';
import { JOB_IMAGE, PORTS, SLOW_HOST, slowDown, startRegistry } from './servers';

/* The part of ../cold-start.ts that runs inside the namespaces. It writes the figures to the file that it is given. */

const ROUNDS = 3;
/** How late the GPU is, and how long the pool and the image each take to arrive. */
const STEP_MS = 15_000;
const BYTES = 32 * 2 ** 20;

function folderOfNoise(): string {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'noise-'));
  fs.chmodSync(folder, 0o755);
  fs.writeFileSync(path.join(folder, 'noise'), randomBytes(BYTES));
  return folder;
}

async function pushJobImage(): Promise<void> {
  const root = folderOfNoise();
  fs.mkdirSync(path.join(root, 'bin'));
  fs.copyFileSync('/bin/busybox', path.join(root, 'bin/busybox'));
  execFileSync(path.join(root, 'bin/busybox'), ['--install', path.join(root, 'bin')]);
  const name = JOB_IMAGE.replace(/^[^/]+/, `127.0.0.1:${PORTS.registry}`);
  const docker = await Docker.start();
  await docker.importImage(name, root, ['ENV PATH=/bin']);
  await docker.cli('push', name);
  await docker.close();
}

async function arriveLate(node: LocalNode, isSerial: boolean): Promise<void> {
  node.gpus.setDeviceNodes(0);
  node.gpus.fail(9, NOT_LOADED);
  const poolIsLoaded = () => assert.match(node.read('/run/ecs-hpc/boot-steps.json'), /"loading pool[^}]*"done"/);
  if (isSerial) await eventually(poolIsLoaded, 10 * STEP_MS);
  await sleep(STEP_MS);
  node.gpus.setDeviceNodes(1);
  node.gpus.answerFor(1);
}

/** Milliseconds from the launch until the job's first instruction. */
async function measure(bed: Bed, capacity: 'serial' | 'together'): Promise<number> {
  let launched: number;
  const node = await launchPoolNode(bed, {
    capacity,
    bootScript: true,
    env: { AWS_ENDPOINT_URL_S3: `http://${SLOW_HOST}:${PORTS.slowS3}` },
    // The last thing before the boot.
    async importImages() {
      const instance = bed.sandbox.nodes.at(-1);
      const script = fs.readFileSync(path.join(__dirname, '../../../agent/install/boot.sh'), 'utf8');
      if (capacity === 'serial') instance.write(BOOT_SCRIPT, compact(script, { isLean: true }));
      launched = os.uptime();
      void arriveLate(instance, capacity === 'serial');
    },
  });
  assert.equal(await pullAsEcsDoes(node.docker, JOB_IMAGE, '127.0.0.1'), undefined);
  const command = ['sh', '-c', 'cat /proc/uptime; stat -c %s /data/noise'];
  const job = await runWith(node, 'weights', { image: JOB_IMAGE, command });
  assert.equal(await job.exitCode(), 0);
  const [began, , size] = (await job.logs()).split(/\s+/).map(Number);
  assert.equal(size, BYTES);

  const { steps } = (await node.status()).boot;
  const long = steps.filter(({ startMs, endMs }) => !(endMs - startMs < 500));
  console.error(`cold-start: ${capacity} took ${(began - launched).toFixed(1)} s, at a load of ${os.loadavg()[0]}`);
  for (const { name, startMs, endMs, outcome } of long) {
    console.error(
      `  ${Math.round(startMs - launched * 1000)} to ${Math.round(endMs - launched * 1000)} ms: ${name}, ${outcome}`,
    );
  }
  await node.instance.daemon.kill();
  return (began - launched) * 1000;
}

async function main(): Promise<void> {
  const [bed] = await Promise.all([
    Bed.start({ app: path.join(__dirname, 'app.ts') }),
    startS3Server().then(() => uploadFolder(folderOfNoise(), 'weights/')),
    startRegistry().then(pushJobImage),
    slowDown(PORTS.slowS3, Number(new URL(S3_ENDPOINT).port), BYTES / STEP_MS),
    slowDown(PORTS.slowRegistry, PORTS.registry, BYTES / STEP_MS),
  ]);
  const [together, serial] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    together.push(await measure(bed, 'together'));
    serial.push(await measure(bed, 'serial'));
  }
  const [coldStartMs, serialStartMs] = [median(together), median(serial)];
  const figures = { coldStartVsSerial: coldStartMs / serialStartMs, coldStartMs, serialStartMs };
  fs.writeFileSync(process.argv[2], JSON.stringify(figures));
  await stopPoolBed(bed);
}

// Whatever is still running ends with the namespaces.
main().then(
  () => process.exit(0),
  (error) => {
    console.error(error);
    process.exit(1);
  },
);
