import type { HubCommit } from '../../../../lib/model/features/pools/hub-source';
import { type Answer, type Hub, Refusal } from './hub';
import { type Patience, persevere } from './patience';

const MAX_PAGES = 10_000;
const MAX_PAGE_BYTES = 16 * 2 ** 20;

export interface HubFile {
  readonly path: string;
  readonly size: number;
  /** With `isLfs`, the SHA-256 of the content; otherwise the SHA-1 of the git blob. */
  readonly digest: string;
  readonly isLfs: boolean;
}

interface TreeEntry {
  readonly type?: unknown;
  readonly path?: unknown;
  readonly size?: unknown;
  readonly oid?: unknown;
  readonly lfs?: { readonly oid?: unknown; readonly size?: unknown } | null;
}

/** One commit of a repository: what it has, and where. */
export class Repository {
  constructor(
    private readonly hub: Hub,
    private readonly at: HubCommit,
    private readonly patience: Patience,
  ) {}

  addressOf({ path }: HubFile): URL {
    const { repository, commit } = this.at;
    return this.hub.urlOf(`/${repository}/resolve/${commit}/${path.split('/').map(encodeURIComponent).join('/')}`);
  }

  async *files(): AsyncGenerator<HubFile> {
    const { repository, commit } = this.at;
    const typed = repository.startsWith('datasets/') ? repository : `models/${repository}`;
    const seen = new Set<string>();
    let next: URL | undefined = this.hub.urlOf(`/api/${typed}/tree/${commit}?recursive=true`);
    while (next) {
      const url: URL = next;
      if (seen.has(url.href) || seen.size >= MAX_PAGES) throw new Error(`the listing of ${repository} has no end`);
      seen.add(url.href);
      const page = await persevere(`list ${repository}`, this.patience, async () => readPage(await this.hub.get(url)));
      yield* page.files;
      next = page.next;
    }
  }

  /** A gated repository is listed to anyone. */
  async checkReadable(file: HubFile): Promise<void> {
    const read = () => this.hub.get(this.addressOf(file), 'bytes=0-0');
    const { response } = await persevere(`read ${this.at.repository}`, this.patience, read);
    response.destroy();
  }
}

async function readPage({ url, response }: Answer): Promise<{ files: HubFile[]; next?: URL }> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of response) {
    length += chunk.length;
    if (length > MAX_PAGE_BYTES) throw new Refusal(`a page of the listing has more than ${MAX_PAGE_BYTES} bytes`);
    chunks.push(chunk);
  }
  const link = /<([^>]+)>[^,<]*;\s*rel="?next\b/.exec(String(response.headers.link))?.[1];
  const entries = entriesOf(Buffer.concat(chunks).toString());
  const files = entries.filter((entry) => entry?.type !== 'directory').map(fileOf);
  return { files, next: link === undefined ? undefined : new URL(link, url) };
}

function entriesOf(text: string): (TreeEntry | null)[] {
  try {
    const entries = JSON.parse(text);
    if (Array.isArray(entries)) return entries;
  } catch {}
  throw new Error("the answer is not a list of files; check the source's endpoint");
}

function fileOf(entry: TreeEntry | null): HubFile {
  const { path, lfs } = entry ?? {};
  const { size, oid } = lfs ?? entry ?? {};
  if (typeof path !== 'string' || typeof size !== 'number' || !Number.isSafeInteger(size) || size < 0) {
    throw new Refusal('the listing has a file without a path or a size');
  }
  return { path, size, digest: String(oid), isLfs: Boolean(lfs) };
}
