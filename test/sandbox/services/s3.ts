import { type Api, ApiError, type Operation } from '../api';
import { type StoredObject, store, type Upload } from './s3-objects';

const MAX_KEYS = 1000;

/** What goes wrong with the body of one response. */
export interface Mishap {
  /** The connection is dropped after so many bytes. */
  readonly cutAfter?: number;
  /** The byte at this offset of the body arrives inverted. */
  readonly corruptAt?: number;
}

/** What another account has set on its bucket. A role still needs its own account's grant to read it. */
export interface Sharing {
  /** The bucket's policy lets everyone list and read. */
  readonly isPublic?: boolean;
  /** By the User Guide's "Using Requester Pays buckets": no anonymous access, and 403 without `x-amz-request-payer`. */
  readonly requesterPays?: boolean;
}

/** S3 encodes a key as a form does, but leaves its slashes. */
const urlEncode = (key: string) => encodeURIComponent(key).replaceAll('%20', '+').replaceAll('%2F', '/');

/** Ranges are RFC 9110's, one to a request. One that cannot be parsed is ignored. */
function rangeOf(header: string, size: number): [first: number, last: number] | undefined {
  const [, from, to] = /^bytes=(\d*)-(\d*)$/.exec(header) ?? [];
  if (!from && !to) return undefined;
  const first = from ? Number(from) : Math.max(size - Number(to), 0);
  const last = from && to ? Math.min(Number(to), size - 1) : size - 1;
  if (first > last) throw new ApiError('InvalidRange', 'The requested range is not satisfiable', 416);
  return [first, last];
}

function rangeOfPart({ parts, body }: StoredObject, number: number): [first: number, last: number] {
  const sizes = parts ?? [body.length];
  if (!(number >= 1 && number <= sizes.length)) {
    throw new ApiError('InvalidPartNumber', 'The requested partnumber is not satisfiable', 416);
  }
  const first = sizes.slice(0, number - 1).reduce((total, size) => total + size, 0);
  return [first, first + sizes[number - 1] - 1];
}

/** The reads of the S3 API Reference, on buckets without versioning. */
export class S3 {
  /** Called before each GetObject is answered. It may change objects, throw an `ApiError` or spoil the body. */
  onGet?: (input: { Key: string; Range?: string }) => Mishap | undefined;

  private readonly buckets = new Map<string, { objects: Map<string, StoredObject>; sortedKeys?: string[] }>();

  private readonly sharing = new Map<string, Sharing>();

  share(bucket: string, sharing: Sharing): void {
    this.sharing.set(bucket, sharing);
  }

  /** Creates the bucket if need be. */
  put(bucket: string, key: string, body: Buffer | string, upload: Upload = {}): void {
    const objects = this.buckets.get(bucket)?.objects ?? new Map();
    this.buckets.set(bucket, { objects: objects.set(key, store(Buffer.from(body), upload)) });
  }

  delete(bucket: string, key: string): void {
    const objects = this.buckets.get(bucket)?.objects;
    if (objects?.delete(key)) this.buckets.set(bucket, { objects });
  }

  api(): Api {
    // HeadObject needs s3:GetObject too.
    const access: Operation['access'] = ({ Bucket, Key }) => [
      { action: 's3:GetObject', resource: `arn:aws:s3:::${Bucket}/${Key}` },
    ];
    const isPublic = ({ Bucket }) => this.sharing.get(Bucket)?.isPublic && !this.sharing.get(Bucket).requesterPays;
    return {
      GetObject: { access, isPublic, run: (input) => this.get(input) },
      HeadObject: { access, isPublic, run: (input) => this.read(input) },
      ListObjectsV2: {
        isPublic,
        access: ({ Bucket, Prefix }) => [
          { action: 's3:ListBucket', resource: `arn:aws:s3:::${Bucket}`, context: { 's3:prefix': Prefix } },
        ],
        run: (input) => this.list(input),
      },
    };
  }

  /** Returns the response's headers that say who was charged. */
  private charge(bucket: string, payer?: string) {
    if (!this.sharing.get(bucket)?.requesterPays) return {};
    if (payer !== 'requester') throw new ApiError('AccessDenied', 'Access Denied', 403);
    return { 'x-amz-request-charged': 'requester' };
  }

  private get(input) {
    const { cutAfter, corruptAt } = this.onGet?.(input) ?? {};
    const { isArchived, Body, ...output } = this.read(input);
    if (isArchived) {
      throw new ApiError('InvalidObjectState', "The operation is not valid for the object's storage class", 403);
    }
    const spoil = (byte: number, offset: number) => (offset === corruptAt ? ~byte : byte);
    return { ...output, cutAfter, Body: corruptAt === undefined ? Body : Body.map(spoil) };
  }

  private read({ Bucket, Key, Range = '', IfMatch, PartNumber, ChecksumMode, RequestPayer }) {
    const charged = this.charge(Bucket, RequestPayer);
    const object = this.buckets.get(Bucket)?.objects.get(Key);
    if (!object) throw new ApiError('NoSuchKey', 'The specified key does not exist.', 404);
    const { body, etag, modified, headers, checksumHeaders, isArchived } = object;
    if (IfMatch !== undefined && IfMatch !== etag) {
      throw new ApiError('PreconditionFailed', 'At least one of the pre-conditions you specified did not hold', 412);
    }
    const range = PartNumber ? rangeOfPart(object, Number(PartNumber)) : rangeOf(Range, body.length);
    return {
      isArchived,
      ETag: etag,
      LastModified: modified,
      Body: range ? body.subarray(range[0], range[1] + 1) : body,
      ContentRange: range && `bytes ${range.join('-')}/${body.length}`,
      // The object's checksum comes only on request, and only with all of it.
      headers: { ...headers, ...charged, ...(ChecksumMode === 'ENABLED' && !range && checksumHeaders) },
    };
  }

  private list({ Bucket, Prefix = '', ContinuationToken = '', EncodingType, RequestPayer }) {
    this.charge(Bucket, RequestPayer);
    const bucket = this.buckets.get(Bucket);
    if (!bucket) throw new ApiError('NoSuchBucket', 'The specified bucket does not exist', 404);
    // Keys are listed in the order of their UTF-8 bytes, which is how they are kept here.
    const toBytes = (text: string) => Buffer.from(text).toString('latin1');
    bucket.sortedKeys ??= [...bucket.objects.keys()].map(toBytes).sort();
    const [prefix, after] = [toBytes(Prefix), Buffer.from(ContinuationToken, 'base64').toString('latin1')];
    const first = bucket.sortedKeys.findIndex((key) => key > after && key.startsWith(prefix));
    const found = (first < 0 ? [] : bucket.sortedKeys.slice(first, first + MAX_KEYS + 1))
      .filter((key) => key.startsWith(prefix))
      .map((key) => Buffer.from(key, 'latin1').toString());
    const keys = found.slice(0, MAX_KEYS);
    const IsTruncated = found.length > MAX_KEYS;
    return {
      Name: Bucket,
      EncodingType,
      KeyCount: keys.length,
      IsTruncated,
      NextContinuationToken: IsTruncated ? Buffer.from(keys.at(-1)).toString('base64') : undefined,
      Contents: keys.map((key) => {
        const { body, etag, modified } = bucket.objects.get(key);
        return { Key: EncodingType ? urlEncode(key) : key, LastModified: modified, ETag: etag, Size: body.length };
      }),
    };
  }
}
