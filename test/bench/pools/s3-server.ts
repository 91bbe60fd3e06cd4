import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { Service } from '../../host/bed/service';
import { HostUnfit, requireIsolation, TOOL_CACHE } from '../../host/isolation';

export const BUCKET = 'bench';
/** The network is this run's own, so the default port is free. */
export const S3_ENDPOINT = 'http://127.0.0.1:8333';

export const benchTool = (name: string) => path.join(TOOL_CACHE, 'bench-tools/bin', name);

export function requireBenchTools(): void {
  if (['node', 's5cmd', 'weed'].every((name) => fs.existsSync(benchTool(name)))) return;
  throw new HostUnfit('it needs Node 24, s5cmd and SeaweedFS; run `.ci/install bench`');
}

async function put(resource: string, body?: Buffer): Promise<void> {
  const response = await fetch(`${S3_ENDPOINT}/${resource}`, { method: 'PUT', body });
  assert(response.ok, `PUT ${resource}: ${await response.text()}`);
}

/** The bucket alone is no sign that SeaweedFS is ready: on a busy machine its first objects can still fail. */
async function storeAnObject(): Promise<void> {
  // An earlier try may have made it.
  await put(BUCKET).catch(() => {});
  await put(`${BUCKET}/probe`, Buffer.alloc(1024 * 1024));
}

/** SeaweedFS with one bucket. Its IAM is off, so that it takes the sandbox's credentials too. */
export function startS3Server(): Promise<Service> {
  requireIsolation();
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'seaweedfs-'));
  const options = {
    dir: folder,
    ip: '127.0.0.1',
    s3: true,
    's3.port.iceberg': 0,
    's3.iam': false,
    'master.telemetry': false,
    'master.volumeSizeLimitMB': 2048,
    'volume.max': 32,
  };
  const flags = Object.entries(options).map(([name, value]) => `-${name}=${value}`);
  // It leaves sockets in /tmp whatever it is told, so it gets one of its own.
  const script = 'cd "$0" && mount -t tmpfs sockets /tmp && exec ./weed server "$@"';
  return Service.start(['unshare', '--mount', 'sh', '-c', script, benchTool(''), ...flags], {
    log: path.join(folder, 'log'),
    env: { PATH: process.env.PATH, AWS_EC2_METADATA_DISABLED: 'true' },
    probe: storeAnObject,
  });
}

/** Each file is one PUT, which makes its ETag an MD5 digest. SeaweedFS offers nothing else to verify against. */
export async function uploadFolder(folder: string, prefix: string): Promise<void> {
  for (const name of fs.readdirSync(folder)) {
    await put(`${BUCKET}/${prefix}${name}`, fs.readFileSync(path.join(folder, name)));
  }
}
