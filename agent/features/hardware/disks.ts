import * as fs from 'node:fs';
import type { Host } from '../../platform/host';
import { SysfsFolder } from '../../platform/sysfs';
import { withTimeout } from '../../platform/timeout';
import type { Content, Disk } from './volume-plan';

/** EBS volumes are NVMe devices too, of the model "Amazon Elastic Block Store". */
const MODEL = 'Amazon EC2 NVMe Instance Storage';
const SAMPLE_BYTES = 1024 * 1024;
const SAMPLES = 16;
const READ_TIMEOUT_MS = 60_000;
const BLKID_FOUND_NOTHING = 2;

export const devicePath = (host: Host, name: string) => host.path(`/dev/${name}`);
export const blockDevices = (host: Host) => new SysfsFolder(host.path('/sys/block'));

export async function findInstanceStoreDisks(host: Host): Promise<Disk[]> {
  const block = blockDevices(host);
  const names = block.entries().filter((name) => /^nvme\d+n\d+$/.test(name));
  const disks: Disk[] = [];
  for (const name of names.filter((each) => block.text(`${each}/device/model`) === MODEL)) {
    disks.push({ name, serial: block.text(`${name}/device/serial`) || name, ...(await probe(host, name)) });
  }
  return disks;
}

export async function probe(host: Host, name: string): Promise<Content> {
  const device = devicePath(host, name);
  // This throws for a device that cannot be read, which blkid would report as holding nothing.
  const isBlank = await isUnwritten(host, name);
  const { code, stdout, stderr } = await host.run('blkid', ['--probe', '--output', 'export', device]);
  if (code === BLKID_FOUND_NOTHING) return { isBlank };
  if (code !== 0) throw new Error(`cannot tell what ${device} holds: blkid exited with ${code}: ${stderr.trim()}`);
  const field = (key: string) => new RegExp(`^${key}=(.*)$`, 'm').exec(stdout)?.[1];
  return { isBlank, signature: field('TYPE') ?? field('PTTYPE') ?? 'a signature', label: field('LABEL') };
}

/**
 * EC2 encrypts the disks and does not say what a block reads as before it is written: zeros, or noise throughout.
 * Noise could also be someone's ciphertext, so it passes only on a disk that has had no write since the boot.
 */
async function isUnwritten(host: Host, name: string): Promise<boolean> {
  const block = blockDevices(host);
  const device = devicePath(host, name);
  // A read from a failing disk can block for as long as the kernel's NVMe timeout, which on EC2 is often endless.
  const samples = await withTimeout(
    readSamples(device, (block.number(`${name}/size`) ?? 0) * 512),
    READ_TIMEOUT_MS,
    `${device} did not answer a read in ${READ_TIMEOUT_MS / 1000}s; replace the instance`,
  );
  const zeros = Buffer.alloc(SAMPLE_BYTES);
  if (samples.every((sample) => sample.equals(zeros))) return true;
  const { deflateRawSync } = process.getBuiltinModule('node:zlib');
  const sectorsWritten = block.text(`${name}/stat`)?.split(/\s+/)[6];
  return sectorsWritten === '0' && samples.every((sample) => deflateRawSync(sample).length >= SAMPLE_BYTES);
}

/** Samples both ends, and evenly between them: reading terabytes would outlast the boot. */
async function readSamples(device: string, bytes: number): Promise<Buffer[]> {
  const step = Math.max(bytes - SAMPLE_BYTES, 0) / (SAMPLES - 1);
  const file = await fs.promises.open(device, 'r');
  const read = async (_: unknown, index: number) =>
    (await file.read(Buffer.alloc(SAMPLE_BYTES), 0, SAMPLE_BYTES, Math.round(index * step))).buffer;
  try {
    return await Promise.all(Array.from({ length: SAMPLES }, read));
  } finally {
    await file.close();
  }
}
