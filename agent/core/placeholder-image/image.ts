import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { promisify } from 'node:util';
import { NODE_PATHS } from '../../../lib/model/layout';
import type { Host } from '../../platform/host';

/* The placeholders' image in the OCI's format. It is made without Docker, so nothing done to Docker can lose it. */

const WORK_FOLDER = `${path.posix.dirname(NODE_PATHS.socket)}/placeholder-image`;
const CHUNK_BYTES = 64 * 1024;

const readAt = promisify(fs.read);

/** A part of an image. */
export interface Content {
  readonly mediaType: string;
  readonly digest: string;
  readonly size: number;
  read(): Iterable<Buffer> | AsyncIterable<Buffer>;
}

export interface Image {
  readonly manifest: Content;
  readonly blobs: readonly Content[];
}

/** @param script the path of `placeholder-layer.sh` */
export async function makeImage(host: Host, script: string): Promise<Image> {
  const folder = host.path(WORK_FOLDER);
  const archive = path.join(folder, 'layer.tar');
  const clear = () => fs.rmSync(folder, { recursive: true, force: true });
  clear();
  fs.mkdirSync(folder, { recursive: true });
  try {
    const libraryPath = (await host.mustRun('bash', [script, archive])).trim();
    // It stays open and has no name, so nothing can change or remove it.
    return imageOf(await layerIn(fs.openSync(archive, 'r')), libraryPath);
  } finally {
    clear();
  }
}

function imageOf(layer: Content, libraryPath: string): Image {
  const config = jsonContent('application/vnd.oci.image.config.v1+json', {
    architecture: process.arch === 'x64' ? 'amd64' : process.arch,
    os: 'linux',
    config: {
      Cmd: ['/sleep', 'infinity'],
      Env: [`LD_LIBRARY_PATH=${libraryPath}`],
      User: '65534:65534',
      // A container's first process ignores SIGTERM unless it has a handler, and `sleep` has none.
      StopSignal: 'SIGKILL',
    },
    rootfs: { type: 'layers', diff_ids: [layer.digest] },
  });
  const describe = ({ mediaType, digest, size }: Content) => ({ mediaType, digest, size });
  const mediaType = 'application/vnd.oci.image.manifest.v1+json';
  const manifest = { schemaVersion: 2, mediaType, config: describe(config), layers: [describe(layer)] };
  return { manifest: jsonContent(mediaType, manifest), blobs: [config, layer] };
}

function jsonContent(mediaType: string, value: object): Content {
  const bytes = Buffer.from(JSON.stringify(value));
  const digest = `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
  return { mediaType, digest, size: bytes.length, read: () => [bytes] };
}

async function layerIn(fd: number): Promise<Content> {
  async function* read(): AsyncIterable<Buffer> {
    for (let position = 0; ; position += CHUNK_BYTES) {
      const { buffer, bytesRead } = await readAt(fd, Buffer.allocUnsafe(CHUNK_BYTES), 0, CHUNK_BYTES, position);
      if (bytesRead === 0) return;
      yield buffer.subarray(0, bytesRead);
    }
  }
  const hash = createHash('sha256');
  for await (const chunk of read()) hash.update(chunk);
  const { size } = fs.fstatSync(fd);
  return { mediaType: 'application/vnd.oci.image.layer.v1.tar', digest: `sha256:${hash.digest('hex')}`, size, read };
}
