import { createHash } from 'node:crypto';
import { once } from 'node:events';
import * as http from 'node:http';
import type { AddressInfo } from 'node:net';

/*
 * The Hugging Face Hub, as `huggingface_hub` expects it: an API, and a CDN at another address for LFS files.
 * test/host/pools/hub-client.test.ts has the real client download from it.
 */

const PAGE_SIZE = 3;
const LFS_BYTES = 1000;

const digest = (algorithm: string, ...parts) =>
  parts.reduce((hash, part) => hash.update(part), createHash(algorithm)).digest('hex');
const blobId = (body: Buffer) => digest('sha1', `blob ${body.length}\0`, body);

/** The same for the same files. */
export function commitOf(content: Record<string, Buffer | string>): string {
  return digest('sha1', ...Object.entries(content).flatMap(([path, body]) => [path, blobId(Buffer.from(body))]));
}

export interface HubCall {
  readonly at: 'hub' | 'cdn';
  readonly kind: 'revision' | 'tree' | 'resolve' | 'blob';
  readonly url: string;
  readonly headers: http.IncomingHttpHeaders;
}

/** What to do in place of the right answer. */
export interface HubFault {
  readonly status?: number;
  readonly headers?: Record<string, string>;
  /** Stands for the file's content, or for a whole answer if there is a `status`. */
  readonly body?: Buffer | string;
  readonly cutAfter?: number;
  readonly stallAfter?: number;
  readonly ignoresRange?: boolean;
}

interface Repository {
  readonly commits: Map<string, Record<string, Buffer>>;
  readonly access?: 'private' | 'gated';
}

function entryOf(path: string, body: Buffer) {
  const size = body.length;
  if (size < LFS_BYTES) return { type: 'file', path, size, oid: blobId(body) };
  const oid = digest('sha256', body);
  const pointer = Buffer.from(`version https://git-lfs.github.com/spec/v1\noid sha256:${oid}\nsize ${size}\n`);
  return { type: 'file', path, size, oid: blobId(pointer), lfs: { oid, size, pointerSize: pointer.length } };
}

export class HubServer {
  readonly token = 'hf_sandboxToken0123456789';
  readonly calls: HubCall[] = [];
  onCall?: (call: HubCall) => HubFault | undefined;
  /** Raise it, and the addresses that were signed so far have expired. */
  signature = 1;
  url: string;
  cdnUrl: string;
  private readonly repositories = new Map<string, Repository>();
  private readonly blobs = new Map<string, Buffer>();
  private readonly servers: http.Server[] = [];

  static async start(port = 0): Promise<HubServer> {
    const hub = new HubServer();
    hub.url = `http://127.0.0.1:${await hub.listen('hub', port)}`;
    // The client tells hosts apart by name, and not by port.
    hub.cdnUrl = `http://localhost:${await hub.listen('cdn', 0)}`;
    return hub;
  }

  /** Returns the commit, which is `main` from now on. Files of 1,000 bytes or more are in LFS. */
  commit(name: string, content: Record<string, Buffer | string>, access?: Repository['access']): string {
    const files = Object.fromEntries(Object.entries(content).map(([path, body]) => [path, Buffer.from(body)]));
    const commit = commitOf(content);
    const commits = new Map(this.repositories.get(name)?.commits).set(commit, files);
    this.repositories.set(name, { commits, access });
    for (const body of Object.values(files)) this.blobs.set(digest('sha256', body), body);
    return commit;
  }

  close(): void {
    for (const server of this.servers) server.close().closeAllConnections();
  }

  private async listen(at: HubCall['at'], port: number): Promise<number> {
    const server = http.createServer((request, response) => this.serve(at, request, response));
    this.servers.push(server.listen(port, '127.0.0.1'));
    await once(server, 'listening');
    return (server.address() as AddressInfo).port;
  }

  private serve(at: HubCall['at'], { url, headers }: http.IncomingMessage, response: http.ServerResponse) {
    const { pathname, searchParams } = new URL(url, this.url);
    const [, name, kind = 'blob', revision, path] =
      /^\/api\/(?:models\/)?(.+?)\/(revision|tree)\/([^/]+)$/.exec(pathname) ??
      /^\/(.+?)\/(resolve)\/([^/]+)\/(.+)$/.exec(pathname) ??
      [];
    const call = { at, kind: kind as HubCall['kind'], url, headers };
    this.calls.push(call);
    const fault = this.onCall?.(call) ?? {};
    const end = (status: number, more = {}, body: Buffer | string = '') =>
      void response.writeHead(status, more).end(body);
    const refuse = (status: number, code: string) => end(status, { 'x-error-code': code, 'x-error-message': code });
    const json = (value, more = {}) => end(200, { 'content-type': 'application/json', ...more }, JSON.stringify(value));
    if (fault.status) return end(fault.status, fault.headers, fault.body);
    if (kind === 'blob') {
      const body = this.blobs.get(pathname.slice(1));
      if (!body || searchParams.get('signature') !== `${this.signature}`) return end(403);
      return sendFile(response, body, headers.range, fault, {});
    }

    const repository = this.repositories.get(name);
    const isKnown = headers.authorization === `Bearer ${this.token}`;
    if (!repository || (repository.access === 'private' && !isKnown))
      return refuse(isKnown ? 404 : 401, 'RepoNotFound');
    const commit = revision === 'main' ? [...repository.commits.keys()].at(-1) : revision;
    const files = repository.commits.get(commit);
    if (!files) return refuse(404, 'RevisionNotFound');
    const paths = Object.keys(files);
    if (kind === 'revision')
      return json({ id: name, sha: commit, siblings: paths.map((rfilename) => ({ rfilename })) });
    if (kind === 'tree') {
      const folders = new Set(
        paths.flatMap((each) => [...each.matchAll(/\//g)].map(({ index }) => each.slice(0, index))),
      );
      const entries = [
        ...[...folders].map((each) => ({ type: 'directory', path: each, size: 0, oid: digest('sha1', each) })),
        ...paths.map((each) => entryOf(each, files[each])),
      ].filter((entry) => /^true$/i.test(searchParams.get('recursive')) || !entry.path.includes('/'));
      const start = Number(searchParams.get('cursor'));
      searchParams.set('cursor', `${start + PAGE_SIZE}`);
      const link = start + PAGE_SIZE < entries.length && {
        link: `<${this.url}${pathname}?${searchParams}>; rel="next"`,
      };
      return json(entries.slice(start, start + PAGE_SIZE), { ...link, ...fault.headers });
    }

    if (repository.access === 'gated' && !isKnown) return refuse(401, 'GatedRepo');
    const body = files[decodeURIComponent(path)];
    if (!body) return refuse(404, 'EntryNotFound');
    const { oid, lfs } = entryOf(path, body);
    if (!lfs) return sendFile(response, body, headers.range, fault, { 'x-repo-commit': commit, etag: `"${oid}"` });
    end(302, {
      location: `${this.cdnUrl}/${lfs.oid}?signature=${this.signature}`,
      'x-repo-commit': commit,
      'x-linked-etag': `"${lfs.oid}"`,
      'x-linked-size': lfs.size,
    });
  }
}

function sendFile(
  response: http.ServerResponse,
  stored: Buffer,
  range: string,
  fault: HubFault,
  headers: object,
): void {
  const whole = Buffer.from(fault.body ?? stored);
  const [, first, last] = (!fault.ignoresRange && /^bytes=(\d+)-(\d*)$/.exec(range)) || [];
  const start = Number(first ?? 0);
  const body = whole.subarray(start, last ? Number(last) + 1 : undefined);
  response.writeHead(first ? 206 : 200, {
    ...headers,
    'accept-ranges': 'bytes',
    'content-length': body.length,
    ...(first && { 'content-range': `bytes ${start}-${start + body.length - 1}/${whole.length}` }),
  });
  const sent = fault.cutAfter ?? fault.stallAfter ?? body.length;
  if (sent >= body.length) return void response.end(body);
  response.write(body.subarray(0, sent));
  if (fault.cutAfter !== undefined) response.socket.end();
}
