import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  GetObjectCommand,
  HeadObjectCommand,
  type HeadObjectCommandInput,
  ListObjectsV2Command,
  S3Client,
} from '@aws-sdk/client-s3';
import { clientConfig } from '../../../../platform/aws/clients';
import type { Download, Headers, Outcome, SignedRequest } from './connection';
import { attemptWithin, type Deadline, DownloadProgress, PATIENCE_MS } from './deadline';
import { type Access, explain, isRetryable, LocalFailure, type Purpose, regionNamedBy } from './failures';
import { type GetSigner, type SdkRequest, signerLike, toSignedRequest } from './signing';

const FIRST_DELAY_MS = 100;
const LONGEST_DELAY_MS = 10_000;

/** One version of an object. */
export interface S3Object {
  readonly key: string;
  readonly size: number;
  readonly etag: string;
}

/** Sends a signed request and stores its body. */
export type Transport = (download: Download) => Promise<Outcome>;

export interface BucketOptions extends Access {
  /** Where to ask first. */
  readonly region: string;
  readonly maxAttempts: number;
  readonly patienceMs?: number;
}

/** The SDK looks for credentials even when nothing is signed, unless it is given some. */
const UNSIGNED = {
  credentials: { accessKeyId: '', secretAccessKey: '' },
  signer: { sign: async <T>(request: T) => request },
};

/** Reads one bucket, in whichever Region it is. Every call has a deadline, is retried, and fails with its cause in plain words. */
export class Bucket {
  private client: S3Client;
  private signGet?: GetSigner;
  private region: string;
  private readonly patienceMs: number;
  private readonly common: { readonly Bucket: string; readonly RequestPayer?: 'requester' };

  constructor(
    private readonly name: string,
    private readonly options: BucketOptions,
  ) {
    this.region = options.region;
    this.patienceMs = options.patienceMs ?? PATIENCE_MS;
    this.common = { Bucket: name, RequestPayer: options.requesterPays ? 'requester' : undefined };
    this.client = this.createClient();
  }

  urlOf(key: string): string {
    return `s3://${this.name}/${key}`;
  }

  async *list(prefix: string): AsyncGenerator<S3Object> {
    let token: string | undefined;
    do {
      // XML cannot carry every character that a key can.
      const input = { ...this.common, Prefix: prefix, ContinuationToken: token, EncodingType: 'url' } as const;
      const page = await this.withRetries('list', prefix, ({ signal }) =>
        this.client.send(new ListObjectsV2Command(input), { abortSignal: signal }),
      );
      if (token && page.NextContinuationToken === token) {
        throw new Error(`cannot list ${this.urlOf(prefix)}: the server sends the same page again and again`);
      }
      for (const { Key = '', Size = 0, ETag = '' } of page.Contents ?? []) {
        const key = page.EncodingType === 'url' ? decodeURIComponent(Key.replaceAll('+', ' ')) : Key;
        yield { key, size: Size, etag: ETag };
      }
      token = page.NextContinuationToken;
    } while (token);
  }

  async find(key: string): Promise<S3Object> {
    const headers = await this.headersOf('find', { ...this.common, Key: key });
    return { key, size: Number(headers['content-length']), etag: headers.etag ?? '' };
  }

  head(object: S3Object): Promise<Headers> {
    return this.headersOf('read', { ...this.sameVersionAs(object), ChecksumMode: 'ENABLED' });
  }

  async partSize(object: S3Object, number: number): Promise<number> {
    return Number(
      (await this.headersOf('read', { ...this.sameVersionAs(object), PartNumber: number }))['content-length'],
    );
  }

  async checkReadable(object: S3Object): Promise<void> {
    await this.withRetries('read', object.key, async ({ signal }) => {
      const command = new GetObjectCommand({ ...this.sameVersionAs(object), Range: 'bytes=0-0' });
      const { Body } = await this.client.send(command, { abortSignal: signal });
      (Body as Readable).destroy();
    });
  }

  /**
   * Has `transport` store a range, going on from where a broken connection left off.
   * Returns the headers that came with the first byte: for a whole object, they include its checksum.
   */
  async read(object: S3Object, range: { start: number; length: number }, transport: Transport): Promise<Headers> {
    const end = range.start + range.length;
    let start = range.start;
    let firstHeaders: Headers = {};
    const attempt = (deadline: Deadline) =>
      this.get(object, start, end, async (download) => {
        // The request is signed. The transport holds the response to a pace, since a range can take long.
        deadline.lift();
        const outcome = await transport({ ...download, patienceMs: this.patienceMs }).catch((error: Error) => {
          throw new LocalFailure(error.message);
        });
        if (start === range.start) firstHeaders = outcome.headers;
        start += outcome.received;
        return outcome;
      });
    await this.withRetries('read', object.key, attempt, () => start);
    return firstHeaders;
  }

  /** The SDK signs the request and interprets a refusal, but never sees the content. */
  private async get(object: S3Object, start: number, end: number, transport: Transport): Promise<void> {
    const isWhole = end - start === object.size;
    const span = `${start}-${end - 1}`;
    const expectedHeaders = {
      'content-length': String(end - start),
      'content-range': isWhole ? undefined : `bytes ${span}/${object.size}`,
      etag: object.etag,
    };
    const range = isWhole ? undefined : `bytes=${span}`;
    const fetch = async (request: SignedRequest) => {
      const outcome = await transport({ request, start, expectedHeaders });
      if (outcome.broken) throw new Error(outcome.broken);
      return outcome;
    };
    const own = { 'if-match': object.etag, ...(range ? { range } : { 'x-amz-checksum-mode': 'ENABLED' }) };
    const answered = this.signGet && (await fetch(await this.signGet(object.key, own)));
    if (answered?.received) return;

    const command = new GetObjectCommand({
      ...this.sameVersionAs(object),
      ...(range ? { Range: range } : { ChecksumMode: 'ENABLED' }),
    });
    const send = async ({ request }: { request: unknown }) => {
      const outcome = answered ?? (await fetch(toSignedRequest(request as SdkRequest)));
      const headers = outcome.received > 0 ? {} : outcome.headers;
      return { response: { statusCode: outcome.status, headers, body: Readable.from([Buffer.from(outcome.text)]) } };
    };
    // The innermost place in the stack: this stands in for the HTTP handler.
    command.middlewareStack.add(() => send, { step: 'deserialize', priority: 'low' });
    await this.client.send(command);
  }

  private createClient(): S3Client {
    const client = new S3Client({
      ...clientConfig(this.region),
      responseChecksumValidation: 'WHEN_REQUIRED',
      ...(this.options.anonymous && UNSIGNED),
    });
    this.signGet = undefined;
    client.middlewareStack.add(
      (next) => (args) => {
        const { Key = '' } = args.input as { Key?: string };
        if (client === this.client) this.signGet ??= signerLike(args.request as SdkRequest, Key, client);
        return next(args);
      },
      { step: 'deserialize', priority: 'high' },
    );
    return client;
  }

  private sameVersionAs({ key, etag }: S3Object) {
    return { ...this.common, Key: key, IfMatch: etag };
  }

  private headersOf(purpose: Purpose, input: HeadObjectCommandInput): Promise<Headers> {
    return this.withRetries(purpose, input.Key ?? '', async ({ signal }) => {
      let headers: Headers = {};
      const command = new HeadObjectCommand(input);
      command.middlewareStack.add(
        (next) => async (args) => {
          const result = await next(args);
          ({ headers } = result.response as { headers: Headers });
          return result;
        },
        { step: 'deserialize' },
      );
      await this.client.send(command, { abortSignal: signal });
      return headers;
    });
  }

  /**
   * Gives up after `maxAttempts` in a row that did not advance `position` enough.
   * The platform's `retry` does not fit: here progress resets the count, and with it the growing pause.
   */
  private async withRetries<T>(
    purpose: Purpose,
    key: string,
    attempt: (deadline: Deadline) => Promise<T>,
    position = () => 0,
  ): Promise<T> {
    const progress = new DownloadProgress(this.patienceMs);
    for (let failures = 0; ; ) {
      const before = position();
      try {
        return await attemptWithin(this.patienceMs, attempt);
      } catch (error) {
        failures = progress.isEnough(position() - before) ? 0 : failures + 1;
        const isWorthRetrying = this.followRegion(error) || isRetryable(error);
        if (!isWorthRetrying || failures >= this.options.maxAttempts) {
          throw explain(error, { purpose, url: this.urlOf(key), access: this.options }, failures);
        }
        await sleep(Math.min(FIRST_DELAY_MS * 2 ** (failures - 1), LONGEST_DELAY_MS) * (1 - Math.random() / 2));
      }
    }
  }

  /** The SDK's own `followRegionRedirects` would be redirected anew for every request. */
  private followRegion(error: unknown): boolean {
    const region = regionNamedBy(error);
    if (!region || region === this.region) return false;
    this.region = region;
    this.client = this.createClient();
    return true;
  }
}
