import * as http from 'node:http';
import { pipeline } from 'node:stream/promises';
import { PLACEHOLDER_REPOSITORY, PLACEHOLDER_TAG } from '../../../lib/model/names';
import { describeError } from '../../platform/errors';
import type { Content, Image } from './image';

/* The pulling half of the OCI distribution protocol, for one image. */

/** With a chunk or two in flight on each, this bounds the memory that callers can make the agent use. */
const MAX_CONNECTIONS = 128;
const CONNECTION_LIFETIME_MS = 2 * 60_000;
const RESOURCE = new RegExp(`^/v2/${PLACEHOLDER_REPOSITORY}/(manifests|blobs)/([^/]+)$`);

export function createRegistryServer(image: () => Promise<Image>): http.Server {
  const server = http.createServer((request, response) => {
    response.setHeader('docker-distribution-api-version', 'registry/2.0').setHeader('connection', 'close');
    answer(request, response, image).catch((error) => {
      if (response.headersSent) response.destroy();
      else refuse(response, 503, 'UNAVAILABLE', describeError(error));
    });
  });
  server.maxConnections = MAX_CONNECTIONS;
  return server.on('connection', (socket) => {
    const deadline = setTimeout(() => socket.destroy(), CONNECTION_LIFETIME_MS).unref();
    socket.once('close', () => clearTimeout(deadline));
  });
}

async function answer(
  { method, url = '' }: http.IncomingMessage,
  response: http.ServerResponse,
  image: () => Promise<Image>,
) {
  if (method !== 'GET' && method !== 'HEAD') return refuse(response, 405, 'UNSUPPORTED', 'this registry is read-only');
  const [path = ''] = url.split('?');
  if (path === '/v2/') return void response.setHeader('content-type', 'application/json').end('{}');
  const [, kind, reference] = RESOURCE.exec(path) ?? [];
  if (!kind) return refuse(response, 404, 'NAME_UNKNOWN', `this registry has only ${PLACEHOLDER_REPOSITORY}`);

  const content = find(await image(), kind, reference);
  if (!content) return refuse(response, 404, kind === 'blobs' ? 'BLOB_UNKNOWN' : 'MANIFEST_UNKNOWN', 'not found');
  const { mediaType, size, digest } = content;
  response.writeHead(200, { 'content-type': mediaType, 'content-length': size, 'docker-content-digest': digest });
  await pipeline(method === 'HEAD' ? [] : content.read(), response);
}

function find({ manifest, blobs }: Image, kind: string, reference?: string): Content | undefined {
  if (kind === 'blobs') return blobs.find(({ digest }) => digest === reference);
  return reference === PLACEHOLDER_TAG || reference === manifest.digest ? manifest : undefined;
}

function refuse(response: http.ServerResponse, status: number, code: string, message: string): void {
  response
    .writeHead(status, { 'content-type': 'application/json' })
    .end(JSON.stringify({ errors: [{ code, message }] }));
}
