import { createHash } from 'node:crypto';
import type { Account } from '../account';
import { type Api, ApiError, page } from '../api';

/* Rules from the SDK's `PutParameterRequest`, `GetParametersByPathCommand` and `DeleteParameterCommand`. */

const MAX_BYTES = { Standard: 4096, Advanced: 8192 };
const MAX_ARN_LENGTH = 1011;
const MAX_LEVELS = 15;
const MAX_VERSIONS = 100;
const MAX_NAMES = 10;
const REUSE_DELAY_MS = 30_000;

interface Parameter {
  readonly Name: string;
  readonly Value: string;
  readonly Version: number;
  readonly Type: string;
  readonly DataType: string;
  readonly ARN: string;
  readonly LastModifiedDate: Date;
}

const invalid = (message: string) => new ApiError('ValidationException', message);

function checkNames(names: string[] = []): string[] {
  if (names.length < 1 || names.length > MAX_NAMES) throw invalid(`Names must have 1 to ${MAX_NAMES} members.`);
  return [...new Set(names)].sort();
}

export class Parameters {
  /** Pages of GetParametersByPath hold no more than this. AWS may return fewer than were asked for. */
  pageLimit = 10;
  /** The versions that are kept, oldest first. */
  private readonly byName = new Map<string, Parameter[]>();
  private readonly deletedAt = new Map<string, number>();
  private imageRelease = 0;

  constructor(
    private readonly account: Account,
    private readonly now = () => Date.now(),
  ) {}

  /** Creates or overwrites, and returns the version. Any name will do, so that a test can play AWS's own. */
  put(Name: string, Value: string, { Type = 'String', Tier = 'Standard' } = {}): number {
    const [bytes, max] = [Buffer.byteLength(Value), MAX_BYTES[Tier] ?? MAX_BYTES.Advanced];
    if (bytes < 1 || bytes > max) throw invalid(`The parameter ${Name} has ${bytes} bytes, and may have 1 to ${max}.`);
    if (/\{\{.*\}\}/s.test(Value)) throw invalid(`The parameter ${Name} cannot contain {{}}.`);
    const earlier = this.byName.get(Name) ?? [];
    const Version = (earlier.at(-1)?.Version ?? 0) + 1;
    const about = { Type, DataType: 'text', ARN: this.arn(Name), LastModifiedDate: new Date(this.now()) };
    this.byName.set(Name, [...earlier, { Name, Value, Version, ...about }].slice(-MAX_VERSIONS));
    return Version;
  }

  delete(name: string): boolean {
    if (this.byName.has(name)) this.deletedAt.set(name, this.now());
    return this.byName.delete(name);
  }

  valueOf(name: string): string | undefined {
    return this.find(name)?.Value;
  }

  names(): string[] {
    return [...this.byName.keys()];
  }

  /** The image that a parameter names. One that nobody has put is taken for AWS's own. */
  imageAt(name: string): string {
    const digest = createHash('sha256').update(`${name}/${this.imageRelease}`).digest('hex');
    return this.valueOf(name) ?? `ami-0${digest.slice(0, 16)}`;
  }

  /** AWS publishes new images, which the next deploy picks up. */
  releaseImages(): void {
    this.imageRelease++;
  }

  api(): Api {
    const one = ({ Name }) => [{ resource: this.arn(Name) }];
    const each = ({ Names = [] }) => Names.flatMap((Name) => one({ Name }));
    return {
      PutParameter: {
        // The Service Authorization Reference lists the key, and the action that tags need.
        access: ({ Name, Overwrite = false, Tags }) => [
          { resource: this.arn(Name), context: { 'ssm:Overwrite': String(Overwrite) } },
          ...(Tags?.length ? [{ action: 'ssm:AddTagsToResource', resource: this.arn(Name) }] : []),
        ],
        run: (input) => this.write(input),
      },
      GetParameter: {
        access: one,
        run: ({ Name = '' }) => {
          if (this.find(Name)) return { Parameter: this.find(Name) };
          throw new ApiError(this.find(Name.split(':')[0]) ? 'ParameterVersionNotFound' : 'ParameterNotFound', '');
        },
      },
      GetParameters: {
        access: each,
        run: ({ Names }) => ({
          Parameters: checkNames(Names).flatMap((name) => this.find(name) ?? []),
          InvalidParameters: checkNames(Names).filter((name) => !this.find(name)),
        }),
      },
      GetParametersByPath: {
        access: ({ Path, Recursive = false }) => [
          { resource: this.arn(Path), context: { 'ssm:Recursive': String(Recursive) } },
        ],
        run: (input) => this.list(input),
      },
      DeleteParameter: {
        access: one,
        run: ({ Name }) => {
          if (!this.delete(Name)) throw new ApiError('ParameterNotFound', '');
          return {};
        },
      },
      DeleteParameters: {
        access: each,
        run: ({ Names }) => {
          const DeletedParameters = checkNames(Names).filter((name) => this.delete(name));
          return { DeletedParameters, InvalidParameters: Names.filter((name) => !DeletedParameters.includes(name)) };
        },
      },
    };
  }

  /** By `NAME` or `NAME:VERSION`. */
  private find(selector: string): Parameter | undefined {
    const [name, version] = selector.split(':');
    const versions = this.byName.get(name);
    return version === undefined ? versions?.at(-1) : versions?.find(({ Version }) => String(Version) === version);
  }

  private write({ Name: given = '', Value = '', Type, Overwrite, Tags, Tier = 'Standard' }) {
    const Name = given.trim();
    this.checkName(Name);
    const current = this.find(Name);
    if (Overwrite && Tags?.length) throw invalid("Tags and Overwrite can't be used together.");
    if (current && !Overwrite) throw new ApiError('ParameterAlreadyExists', 'The parameter already exists.');
    if (!current && !Type) throw invalid('A parameter type is required when you create a parameter.');
    // AWS says only to wait. That the call fails, and how, is a guess.
    if (!current && this.now() - this.deletedAt.get(Name) < REUSE_DELAY_MS) {
      throw new ApiError('TooManyUpdates', `${Name} was deleted less than 30 seconds ago.`);
    }
    return { Version: this.put(Name, Value, { Type: Type ?? current.Type, Tier }), Tier };
  }

  private checkName(name: string): void {
    if (!/^([\w.-]+|(\/[\w.-]+)+)$/.test(name) || /^\/?(aws|ssm)/i.test(name)) {
      throw invalid(`The parameter name ${name} is not valid.`);
    }
    if (this.arn(name).length > MAX_ARN_LENGTH) throw invalid(`An ARN can have at most ${MAX_ARN_LENGTH} characters.`);
    if (name.split('/').length - 1 > MAX_LEVELS) {
      throw new ApiError('HierarchyLevelLimitExceededException', `A hierarchy can have at most ${MAX_LEVELS} levels.`);
    }
  }

  private list({ Path = '', Recursive, MaxResults = MAX_NAMES, NextToken }) {
    if (!/^\/[\w./-]*$/.test(Path)) throw invalid(`The path ${Path} is not valid.`);
    const folder = Path.replace(/\/?$/, '/');
    const found = this.names().filter(
      (name) => name.startsWith(folder) && (Recursive || !name.includes('/', folder.length)),
    );
    const size = MaxResults > MAX_NAMES ? MaxResults : Math.min(MaxResults, this.pageLimit);
    const { items, next } = page(found, { size, token: NextToken, max: MAX_NAMES, error: 'ValidationException' });
    return { Parameters: items.map((name) => this.find(name)), NextToken: next };
  }

  private arn(name = ''): string {
    return this.account.arn('ssm', `parameter/${name.trim().replace(/^\/|:.*/g, '')}`);
  }
}
