import { IMAGE_PATTERN } from '../../names';
import { InputError, quote } from '../../quantities';
import { NAME_FORM, text } from '../../verbs/values';
import type { FieldsOf, ValueType } from '../../verbs/verb';
import { checkImage, checkSourceVersion, type PoolContent, S3_URL_PATTERN } from './source';

/* How `pool create` and `pool refresh` say what a pool is filled from. */

const SOURCE_VERSION = text('label', NAME_FORM, checkSourceVersion);
const IMAGE = text('uri', IMAGE_PATTERN, checkImage);

const S3_URL = text('s3-url', S3_URL_PATTERN, (given) => {
  const url = /^s3:\/\/[^/]+$/.test(given) ? `${given}/` : given;
  if (S3_URL_PATTERN.test(url)) return url;
  throw new InputError(`source ${quote(given)} is not an S3 URL; write it like s3://bucket/prefix/ or s3://bucket/key`);
});

const WORDS: ValueType<readonly string[]> = {
  label: 'words',
  parse: (given) => given.split(' '),
  spell: (words) => words.join(' '),
  accepts: (value) => Array.isArray(value) && value.every((word) => typeof word === 'string'),
};

/** The longest repetition that SSM's patterns can state. */
export const LONG = { maxLength: 1000 } as const;
const HOW_TO_ENCODE = "Write characters other than letters, digits and _.,:+/=@- as in a URL, such as %27 for '.";

export const CONTENT = {
  source: {
    kind: 'value',
    type: S3_URL,
    field: 's3',
    help: 'an object, or a prefix that ends in a slash, such as s3://bucket/llm/v3/',
    description: `An object, or a prefix that ends in a slash, such as s3://bucket/llm/v3/. ${HOW_TO_ENCODE}`,
    isEncoded: true,
    ...LONG,
  },
  sourceVersion: {
    kind: 'value',
    type: SOURCE_VERSION,
    help: 'a label for the content that tasks can insist on, such as v3',
  },
  image: {
    kind: 'value',
    type: IMAGE,
    help: 'a container that fills /pool, after the source if there is one',
    ...LONG,
  },
} as const;

export const command = {
  kind: 'words',
  type: WORDS,
  help: "the image's command",
  description: `The image's command, in words parted by spaces. ${HOW_TO_ENCODE}`,
  isEncoded: true,
  ...LONG,
} as const;

export type ContentFields = FieldsOf<typeof CONTENT & { readonly command: typeof command }>;

/** What a `create` asks for. Nothing for a writable pool. */
export function contentOf({ s3, sourceVersion: version, image, command }: ContentFields): PoolContent | undefined {
  if (command && !image) throw new InputError('a command needs an image to run in; give one, or leave the command out');
  if (version && !s3 && !image) throw new InputError('a source version needs a source; give one, or leave it out');
  return s3 || image ? { s3, loader: image ? { image, command } : undefined, version } : undefined;
}

/** What a `refresh` makes of a source, but for its label. */
export function refreshedContent(source: PoolContent, request: ContentFields): PoolContent {
  const image = request.image ?? source.loader?.image;
  if (request.command && !image) throw new InputError('a command needs an image to run in; give one');
  const loader = image ? { ...source.loader, image, command: request.command ?? source.loader?.command } : undefined;
  return { ...source, s3: request.s3 ?? source.s3, loader };
}

/** A source as the fields of a request that asks for it. */
export function fieldsOfContent({ version, loader, ...files }: PoolContent = {}): object {
  return { ...files, sourceVersion: version, ...loader };
}
