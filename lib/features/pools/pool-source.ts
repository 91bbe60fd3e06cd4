import type * as ecr from 'aws-cdk-lib/aws-ecr';
import type * as kms from 'aws-cdk-lib/aws-kms';
import type * as s3 from 'aws-cdk-lib/aws-s3';
import type * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import { CfnResource, Reference, type Size, Token, Tokenization } from 'aws-cdk-lib/core';
import { checkCommit, checkHubEndpoint, checkRepository, hubUrl } from '../../model/features/pools/hub-source';
import { checkPatterns } from '../../model/features/pools/patterns';
import { checkContent, checkImage, type Loader, type PoolContent } from '../../model/features/pools/source';
import { InputError, quote } from '../../model/quantities';
import type { Permission } from '../../node/iam/permissions';
import { tokenNotAllowed } from '../../private/validation';
import { PoolSecret } from './pool-secret';
import { readPoolMemory, readVersion } from './read-values';
import { toPull, toRead } from './source-permissions';

/** Options for a source. The patterns are for a bucket or the Hub, and the two switches only for a bucket. */
export interface PoolSourceOptions {
  /**
   * A label for the content, such as `v3`: up to 40 letters, digits, `-`, `_` and `.`.
   *
   * A task that mounts the pool then starts only where the pool carries this label, unless it sets
   * `requireVersion` to false. The label is yours; it is not an S3 version id.
   *
   * @default - tasks take whatever the pool holds
   */
  readonly version?: string;

  /**
   * Patterns for the files to load, such as `*.safetensors`, matched against the whole path in the pool.
   *
   * `*` is any text, slashes included, `?` one character and `[a-z]` one of a set. Up to 32.
   *
   * @default - every file
   */
  readonly include?: string[];

  /**
   * Patterns for the files to leave out, such as `original/**`. They win over `include`.
   *
   * @default - none
   */
  readonly exclude?: string[];

  /**
   * Whether the bucket is public, and is read with no credentials. The instances are then granted nothing.
   *
   * @default false
   */
  readonly anonymous?: boolean;

  /**
   * Whether your account agrees to pay for the requests and the transfer, as a Requester Pays bucket demands.
   *
   * @default false
   */
  readonly requesterPays?: boolean;
}

/** Options for a source on the Hugging Face Hub. */
export interface PoolHuggingFaceOptions extends PoolSourceOptions {
  /** The commit, as 40 hexadecimal digits. A branch or a tag is refused, since it can move between two instances' loads. */
  readonly revision: string;

  /**
   * A secret that holds an access token, for a gated or private repository, or for a higher rate limit.
   * Each instance fetches it at each load, and sends it only to the endpoint.
   *
   * @default - requests are anonymous
   */
  readonly token?: secretsmanager.ISecret;

  /**
   * The field that holds the token, if the secret is JSON.
   *
   * @default - the whole secret is the token
   */
  readonly tokenField?: string;

  /**
   * The HTTPS address of a mirror, as `HF_ENDPOINT` takes it.
   *
   * @default 'https://huggingface.co'
   */
  readonly endpoint?: string;
}

/** Options for a container that fills a pool. It finds the pool at `/pool`, and must exit with 0. */
export interface PoolLoaderOptions extends PoolSourceOptions {
  /**
   * The command to run.
   *
   * @default - the image's own
   */
  readonly command?: string[];

  /**
   * The entry point.
   *
   * @default - the image's own
   */
  readonly entryPoint?: string[];

  /**
   * Environment variables. They travel in user data, so they are no place for secrets: use `secrets`.
   *
   * @default - none
   */
  readonly environment?: Record<string, string>;

  /**
   * Environment variables whose values each instance fetches at each load. A value must be one line.
   *
   * @default - none
   */
  readonly secrets?: Record<string, PoolSecret>;

  /**
   * Files to copy into the pool before the container starts, given by `PoolSource.fromBucket` or `fromHuggingFace`.
   *
   * @default - the container starts on an empty pool
   */
  readonly files?: PoolSource;

  /**
   * What the container may use for itself while it runs, beyond the pool's size. This is not reserved.
   *
   * @default Size.mebibytes(512)
   */
  readonly workingMemory?: Size;

  /**
   * Whether the container shares the host's network, and so can use the instance role.
   *
   * @default false
   */
  readonly hostNetwork?: boolean;
}

const BUCKET_OPTIONS = ['anonymous', 'requesterPays'] as const;

/** What a pool is filled from, once on each instance. */
export class PoolSource {
  /**
   * An S3 object, or all the objects under a prefix. The instances are granted the read.
   *
   * @param bucket a general purpose bucket
   * @param keyOrPrefix a prefix if it ends in a slash, such as `llm/v3/`, and otherwise one key; empty for the whole bucket
   * @param options the content's version, which files to take, and how the bucket is read
   */
  public static fromBucket(bucket: s3.IBucket, keyOrPrefix: string, options: PoolSourceOptions = {}): PoolSource {
    checkBucket(bucket);
    checkKey(keyOrPrefix);
    const content = {
      s3: `s3://${bucket.bucketName}/${keyOrPrefix}`,
      ...readFilesOptions(options),
      anonymous: options.anonymous || undefined,
      requesterPays: options.requesterPays || undefined,
    };
    checkContent(content);
    if (content.anonymous) return new PoolSource(content, []);
    return new PoolSource(content, toRead(bucket, keyOrPrefix), bucket.encryptionKey);
  }

  /**
   * The files of one commit on the Hugging Face Hub, each checked against its digest.
   *
   * Every instance downloads them from the internet. For a fleet, copy them to S3 once, and use `fromBucket`.
   *
   * @param repository a model, such as `org/model`, or a dataset, such as `datasets/org/name`
   * @param options the commit, the token, and which files to take
   */
  public static fromHuggingFace(repository: string, options: PoolHuggingFaceOptions): PoolSource {
    refuseOptions(options, BUCKET_OPTIONS, 'the Hub; remove it');
    const { revision, token, tokenField, endpoint } = options;
    if (tokenField !== undefined && !token) throw new InputError('tokenField needs a token; give the secret too');
    const secret = token && PoolSecret.fromSecretsManager(token, tokenField);
    const mirror = endpoint === undefined ? undefined : unlessToken(endpoint, checkHubEndpoint);
    const content = {
      s3: hubUrl({ repository: unlessToken(repository, checkRepository), commit: unlessToken(revision, checkCommit) }),
      hub: mirror || secret ? { endpoint: mirror, token: secret?._reference } : undefined,
      ...readFilesOptions(options),
    };
    return new PoolSource(content, secret?._permissions ?? []);
  }

  /** A loader container from a repository in ECR. The instances are granted the pull. */
  public static fromEcrRepository(
    repository: ecr.IRepository,
    tagOrDigest: string,
    options: PoolLoaderOptions = {},
  ): PoolSource {
    if (!Token.isUnresolved(tagOrDigest) && !/^(\w[\w.-]{0,127}|sha256:[0-9a-f]{64})$/.test(tagOrDigest)) {
      throw new InputError(`tagOrDigest ${quote(tagOrDigest)} is neither; write it like 1.2 or sha256:…`);
    }
    return PoolSource.loader(repository.repositoryUriForTagOrDigest(tagOrDigest), toPull(repository), options);
  }

  /** A loader container from a registry that needs no login, such as `public.ecr.aws/example/loader:1`. */
  public static fromRegistry(image: string, options: PoolLoaderOptions = {}): PoolSource {
    return PoolSource.loader(unlessToken(image, checkImage), [], options);
  }

  private static loader(image: string, permissions: Permission[], options: PoolLoaderOptions): PoolSource {
    const { command, entryPoint, environment, files, hostNetwork, workingMemory } = options;
    refuseOptions(options, ['include', 'exclude', ...BUCKET_OPTIONS], 'a loader container; set it on its files');
    if (files?._content.loader) throw new InputError('files is a loader container; give PoolSource.fromBucket(...)');
    for (const [prop, list] of Object.entries({ command, entryPoint })) {
      if (Token.isUnresolved(list)) throw tokenNotAllowed(prop);
    }
    const badName = Object.keys(environment ?? {}).find((name) => !/^[^=\s]+$/.test(name));
    if (badName !== undefined) {
      throw new InputError(`environment has the name ${quote(badName)}; give one without spaces or "="`);
    }
    const secrets = readSecrets(options);
    const memory = workingMemory && readPoolMemory('workingMemory', workingMemory);
    const content = {
      ...files?._content,
      loader: { image, entryPoint, command, environment, secrets, memory, hostNetwork },
      version: readVersion(options.version) ?? files?._content.version,
    };
    const reads = Object.values(options.secrets ?? {}).flatMap((secret) => secret._permissions);
    return new PoolSource(content, [...permissions, ...reads, ...(files?._permissions ?? [])], files?._key);
  }

  /** @internal */
  public readonly _content: PoolContent;
  /** @internal */
  public readonly _permissions: Permission[];
  /** @internal */
  public readonly _key?: kms.IKey;

  private constructor(content: PoolContent, permissions: Permission[], key?: kms.IKey) {
    this._content = content;
    this._permissions = permissions;
    this._key = key;
  }
}

/** A token is known only at the deploy, so the node checks it. */
function unlessToken(text: string, check: (text: string) => string): string {
  return Token.isUnresolved(text) ? text : check(text);
}

function readSecrets({ secrets = {}, environment = {} }: PoolLoaderOptions): Loader['secrets'] {
  const references = Object.entries(secrets).map(([name, secret]) => {
    if (!/^[A-Za-z_]\w*$/.test(name)) {
      throw new InputError(`secrets has the name ${quote(name)}; give letters, digits and "_", like API_KEY`);
    }
    if (Object.hasOwn(environment, name))
      throw new InputError(`${name} is in both secrets and environment; remove one`);
    if (!secret?._reference) throw new InputError(`secrets.${name} must be a PoolSecret.fromSecretsManager(...)`);
    return [name, secret._reference];
  });
  return references.length === 0 ? undefined : Object.fromEntries(references);
}

function refuseOptions(options: PoolSourceOptions, props: readonly (keyof PoolSourceOptions)[], why: string): void {
  const given = props.find((prop) => options[prop]);
  if (given) throw new InputError(`${given} does not apply to ${why}`);
}

function readFilesOptions({ version, include, exclude }: PoolSourceOptions): PoolContent {
  return {
    version: readVersion(version),
    include: readPatterns('include', include),
    exclude: readPatterns('exclude', exclude),
  };
}

function readPatterns(prop: string, patterns: string[] = []): readonly string[] | undefined {
  if (Token.isUnresolved(patterns) || patterns.some(Token.isUnresolved)) throw tokenNotAllowed(prop);
  return patterns.length === 0 ? undefined : checkPatterns(prop, [...patterns]);
}

/** A directory bucket has endpoints, sessions and permissions of its own, none of which the loader uses. */
function checkBucket({ bucketName, bucketArn, node }: s3.IBucket): void {
  const isDefinedAsOne = Tokenization.reverseString(bucketName + bucketArn).tokens.some(
    (token) =>
      Reference.isReference(token) &&
      CfnResource.isCfnResource(token.target) &&
      token.target.cfnResourceType.startsWith('AWS::S3Express::'),
  );
  if (!isDefinedAsOne && !/--xa?-s3$/.test(bucketName) && !bucketArn.includes(':s3express:')) return;
  throw new InputError(
    `bucket ${node.path} is a directory bucket (S3 Express One Zone), which pools cannot load from; ` +
      'use a general purpose bucket, or a loader container with hostNetwork',
  );
}

function checkKey(key: string): void {
  if (/^(s3:\/)?\//.test(key)) {
    throw new InputError(
      `keyOrPrefix ${quote(key)} is not a key; give it without the bucket or a leading slash, like llm/v3/`,
    );
  }
  if (!Token.isUnresolved(key) && Buffer.byteLength(key) > 1024) {
    throw new InputError(`keyOrPrefix ${quote(key)} is longer than S3's limit of 1024 bytes; check the key`);
  }
}
