/** An error as AWS returns it. `name` is the code that SDKs see. */
export class ApiError extends Error {
  constructor(
    override readonly name: string,
    message: string,
    readonly status = 400,
  ) {
    super(message);
  }
}

export type Tags = Readonly<Record<string, string>>;

/** One question for IAM. `action` defaults to the operation's own. */
export interface Access {
  readonly action?: string;
  readonly resource: string;
  readonly context?: Readonly<Record<string, string | string[] | undefined>>;
}

export interface Operation {
  /** What the call touches, by the Service Authorization Reference. Without this, the resource is `*`. */
  access?(input): Access[];
  /** Whether a request with no signature may do this. */
  isPublic?(input): boolean;
  run(input, caller): unknown;
}

export type Api = Readonly<Record<string, Operation>>;

/** Tags as condition keys, such as `aws:ResourceTag/team`. */
export function tagKeys(tags: Tags, ...prefixes: string[]): Record<string, string> {
  return Object.fromEntries(
    prefixes.flatMap((prefix) => Object.entries(tags).map(([key, value]) => [`${prefix}/${key}`, value])),
  );
}

/** A list of tags or attributes, in any of AWS's spellings, as a record. */
export function toRecord(list = []): Record<string, string> {
  return Object.fromEntries(list.map((item) => [item.Key ?? item.key ?? item.name, item.Value ?? item.value]));
}

export interface Paging {
  readonly size?: number;
  readonly token?: string;
  readonly max: number;
  /** The service's code for bad input. */
  readonly error: string;
}

export function page<T>(all: T[], { max, size = max, token, error }: Paging): { items: T[]; next?: string } {
  if (size < 1 || size > max) throw new ApiError(error, `The page size must be between 1 and ${max}, not ${size}.`);
  if (token !== undefined && !/^page-\d+$/.test(token)) throw new ApiError(error, 'The token is not valid.');
  const start = token ? Number(token.slice('page-'.length)) : 0;
  return {
    items: all.slice(start, start + size),
    next: start + size < all.length ? `page-${start + size}` : undefined,
  };
}
