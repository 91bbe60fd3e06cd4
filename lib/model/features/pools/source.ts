import { checkName, IMAGE_PATTERN } from '../../names';
import { InputError, quote } from '../../quantities';

/* What a pool is filled from. */

/** Where a loader container finds the pool. */
export const LOADER_FOLDER = '/pool';
/** What a loader may use for itself, beyond the pool's size. */
export const LOADER_MEMORY_MIB = 512;
export const S3_URL_PATTERN = /^s3:\/\/[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]\/[^\0]{0,1024}$/;

/** Where a node fetches a secret. The value is never stored. */
export interface SecretReference {
  readonly arn: string;
  /** Of a secret that is a JSON object. */
  readonly field?: string;
}

/** How a repository on the Hugging Face Hub is reached. */
export interface HubAccess {
  /** A mirror. */
  readonly endpoint?: string;
  readonly token?: SecretReference;
}

/** A container that fills a pool. */
export interface Loader {
  readonly image: string;
  readonly entryPoint?: readonly string[];
  readonly command?: readonly string[];
  readonly environment?: Readonly<Record<string, string>>;
  readonly secrets?: Readonly<Record<string, SecretReference>>;
  /** MiB for itself, beyond the pool's size. */
  readonly memory?: number;
  readonly hostNetwork?: boolean;
}

/** What a pool is filled from. With both, the objects are copied first. */
export interface PoolContent {
  /**
   * `s3://BUCKET/KEY`, where a trailing slash makes it a prefix, or `hf://REPOSITORY@COMMIT`. The Hub shares this field
   * so that an older agent fails the load. It would pass over a new field, and serve an empty pool.
   */
  readonly s3?: string;
  readonly hub?: HubAccess;
  readonly loader?: Loader;
  /** Patterns for the files to copy. See `patterns.ts`. */
  readonly include?: readonly string[];
  readonly exclude?: readonly string[];
  /** The bucket is read with no credentials. */
  readonly anonymous?: boolean;
  readonly requesterPays?: boolean;
  readonly version?: string;
}

/** A place that operators may load from, and the way into it. */
export type LiveSource = Pick<PoolContent, 's3' | 'hub' | 'anonymous' | 'requesterPays'>;

/** As `status` shows it. */
export const describeContent = ({ s3, loader }: PoolContent) => s3 ?? loader?.image;

/** The bucket or the repository. */
export const homeOf = (url = '') => url.replace(/^(s3:\/\/[^/]*|hf:\/\/[^@]*).*/s, '$1');

export const checkSourceVersion = (version: string) => checkName('source version', version);

export function checkImage(image: string): string {
  if (IMAGE_PATTERN.test(image)) return image;
  throw new InputError(
    `image ${quote(image)} is not an image URI; write it like registry.example.com/loader:1, in at most 255 characters`,
  );
}

/** Throws if the parts of a source cannot go together. */
export function checkContent({ s3, anonymous, requesterPays }: PoolContent): void {
  if ((anonymous || requesterPays) && !s3?.startsWith('s3://')) {
    throw new InputError(
      `${anonymous ? 'anonymous' : 'Requester Pays'} is for a source in S3; give one, or leave it out`,
    );
  }
  if (anonymous && requesterPays) {
    throw new InputError('a Requester Pays bucket takes no anonymous requests, since nobody would pay; choose one');
  }
}
