import {
  checkDefinition,
  checkImage,
  checkPoolName,
  checkSourceVersion,
  MAX_OWNER_ID,
  NUMA_PATTERN,
  type PoolDefinition,
  parseMode,
  S3_URL_PATTERN,
} from './pools';
import { InputError, parseMemory, parseTime, quote } from '../../quantities';
import { ifGiven } from '../../requests';

export const POOL_ACTIONS = ['create', 'resize', 'refresh', 'delete', 'cancel'] as const;
export type PoolAction = (typeof POOL_ACTIONS)[number];

/** The longest repetition that SSM's patterns can state. */
export const MAX_POOL_TEXT_LENGTH = 1000;

/** Each action reads the fields that `POOL_COMMANDS` lists for it. */
export interface PoolRequest extends Partial<Omit<PoolDefinition, 'source'>> {
  readonly verb: 'pool';
  readonly action: PoolAction;
  readonly name: string;
  readonly s3?: string;
  readonly sourceVersion?: string;
  readonly image?: string;
  readonly command?: readonly string[];
  readonly issuedAt?: number;
  readonly dryRun?: boolean;
}

/** The options of the CLI, of the agent's own verbs and, in PascalCase, of the documents. A switch has no `value`. */
export const POOL_OPTIONS = {
  size: { value: 'size', help: "the pool's whole size, such as 32GiB" },
  source: { value: 's3-url', help: 'an object, or a prefix that ends in a slash, such as s3://bucket/llm/v3/' },
  sourceVersion: { value: 'label', help: 'a label for the content that tasks can insist on, such as v3' },
  image: { value: 'uri', help: 'a container that fills /pool, after the source if there is one' },
  uid: { value: 'id', help: "the numeric id of the pool's owner" },
  gid: { value: 'id', help: "the numeric id of the pool's group" },
  mode: { value: 'octal', help: "the pool's permissions, such as 0750" },
  hugePages: { value: 'true|false', help: 'transparent huge pages; by default, for loaded pools only' },
  numa: { value: 'policy', help: 'interleave, or bind to NUMA nodes, such as bind:0,1' },
  ipcNamespace: { value: undefined, help: 'hold System V segments that the image creates, and keep the files on disk' },
} as const;
export type PoolOption = keyof typeof POOL_OPTIONS;

export const POOL_COMMANDS: Record<PoolAction, { readonly help: string; readonly options: readonly PoolOption[] }> = {
  create: { help: 'reserve memory for a live pool, and load it', options: Object.keys(POOL_OPTIONS) as PoolOption[] },
  resize: { help: 'change the size of a live pool, never to below its use', options: ['size'] },
  refresh: {
    help: 'load a pool again, for new tasks; running tasks keep what they have',
    options: ['size', 'source', 'sourceVersion', 'image'],
  },
  delete: { help: 'remove a live pool; its memory comes back when its last user ends', options: [] },
  cancel: {
    help: 'give up a refresh, a growth or a creation that waits or loads; the pool stays as it was',
    options: [],
  },
};

/** As commander declares it, such as `--source-version <label>`. */
export function poolFlag(option: PoolOption): string {
  const { value } = POOL_OPTIONS[option];
  return `--${option.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}${value ? ` <${value}>` : ''}`;
}

export type TypedPoolOptions = Partial<Record<Exclude<PoolOption, 'ipcNamespace'> | 'issuedAt', string>> & {
  readonly ipcNamespace?: boolean;
  readonly command?: readonly string[];
  readonly dryRun?: boolean;
};

export function poolRequest(action: PoolAction, name: string, options: TypedPoolOptions): PoolRequest {
  const request: PoolRequest = {
    verb: 'pool',
    action,
    name: checkPoolName(name),
    size: ifGiven(options.size, parseSize),
    s3: ifGiven(options.source, parseS3Url),
    sourceVersion: ifGiven(options.sourceVersion, checkSourceVersion),
    image: ifGiven(options.image, checkImage),
    command: options.command?.length ? options.command : undefined,
    uid: ifGiven(options.uid, (text) => parseOwnerId('uid', text)),
    gid: ifGiven(options.gid, (text) => parseOwnerId('gid', text)),
    mode: ifGiven(options.mode, parseMode),
    hugePages: ifGiven(options.hugePages, parseHugePages),
    numa: ifGiven(options.numa, parseNuma),
    ipcNamespace: options.ipcNamespace,
    issuedAt: ifGiven(options.issuedAt, parseTime),
    dryRun: options.dryRun,
  };
  if (action === 'create') definitionOf(request);
  if (action === 'resize') sizeOf(request);
  return request;
}

/** A loader's command may hold what its sender would not have logged, so only its length is kept. */
export function loggablePoolRequest({ command, ...rest }: PoolRequest): object {
  return command ? { ...rest, commandWords: command.length } : rest;
}

export function sizeOf({ name, size }: PoolRequest): number {
  if (size === undefined) throw new InputError(`pool "${name}" has no size; give one, such as 32GiB`);
  return size;
}

/** The pool that a `create` asks for. */
export function definitionOf(request: PoolRequest): PoolDefinition {
  const { s3, sourceVersion: version, image, command, uid, gid, mode, hugePages, numa, ipcNamespace } = request;
  if (command && !image) throw new InputError('a command needs an image to run in; give one, or leave the command out');
  if (version && !s3 && !image) throw new InputError('a source version needs a source; give one, or leave it out');
  const source = s3 || image ? { s3, loader: image ? { image, command } : undefined, version } : undefined;
  const definition = { size: sizeOf(request), source, uid, gid, mode, hugePages, numa, ipcNamespace };
  checkDefinition(definition);
  return definition;
}

function parseSize(text: string): number {
  if (/^[0.]+ *[a-z]*$/i.test(text.trim())) {
    throw new InputError(`size ${quote(text)} is zero; give a positive size, or delete the pool`);
  }
  return parseMemory(text);
}

function parseS3Url(text: string): string {
  const url = /^s3:\/\/[^/]+$/.test(text) ? `${text}/` : text;
  if (S3_URL_PATTERN.test(url)) return url;
  throw new InputError(`source ${quote(text)} is not an S3 URL; write it like s3://bucket/prefix/ or s3://bucket/key`);
}

function parseOwnerId(what: string, text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= MAX_OWNER_ID) return Number(text);
  throw new InputError(`${what} ${quote(text)} is not a numeric id; give a number from 0 to ${MAX_OWNER_ID}`);
}

function parseHugePages(text: string): boolean {
  if (text === 'true' || text === 'false') return text === 'true';
  throw new InputError(`huge pages ${quote(text)} is not understood; give true or false`);
}

function parseNuma(text: string): string {
  if (NUMA_PATTERN.test(text)) return text;
  throw new InputError(`NUMA policy ${quote(text)} is not understood; give interleave, or nodes like bind:0,1`);
}

/** Percent-encodes all that a document's pattern would refuse, and spaces, which part a command's words. */
export function encodeText(text: string): string {
  const encode = (byte: number) => `%${byte.toString(16).toUpperCase().padStart(2, '0')}`;
  return text.replace(/[^A-Za-z0-9_.,:+/=@-]+/g, (run) => [...new TextEncoder().encode(run)].map(encode).join(''));
}

export function decodeText(what: string, text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw new InputError(`${what} ${quote(text)} has a "%" that starts no UTF-8 escape; write a percent sign as %25`);
  }
}
