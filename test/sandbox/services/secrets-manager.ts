import { randomUUID } from 'node:crypto';
import type { Account } from '../account';
import { type Api, ApiError } from '../api';

/** The service ends each ARN with a hyphen and six random characters. */
const SUFFIX = '-a1B2c3';

interface Version {
  readonly value: string | Buffer;
  readonly VersionId: string;
  readonly CreatedDate: number;
}

/**
 * Secrets with one version each, and no key of their own. From `GetSecretValue` in botocore's model of the API
 * (secretsmanager, 2017-10-17), and that model's note on a partial ARN as a `SecretId`.
 */
export class SecretsManager {
  private readonly versions = new Map<string, Version>();

  constructor(private readonly account: Account) {}

  /** Returns its ARN. */
  put(name: string, value: string | Buffer): string {
    this.versions.set(name, { value, VersionId: randomUUID(), CreatedDate: Date.now() / 1000 });
    return this.arnOf(name);
  }

  api(): Api {
    return {
      GetSecretValue: {
        access: ({ SecretId }) => [{ resource: this.arnOf(this.find(SecretId) ?? SecretId.split(':').at(-1)) }],
        run: ({ SecretId }) => {
          const Name = this.find(SecretId);
          if (!Name) throw new ApiError('ResourceNotFoundException', 'There is no such secret.');
          const { value, ...version } = this.versions.get(Name);
          const content =
            typeof value === 'string' ? { SecretString: value } : { SecretBinary: value.toString('base64') };
          return { ARN: this.arnOf(Name), Name, VersionStages: ['AWSCURRENT'], ...version, ...content };
        },
      },
    };
  }

  private arnOf(name: string): string {
    return this.account.arn('secretsmanager', `secret:${name}${SUFFIX}`);
  }

  /** By its name, its ARN, or its ARN without the suffix, unless that still ends like one. */
  private find(id: string): string | undefined {
    const arn = /-[A-Za-z0-9]{6}$/.test(id) ? id : id + SUFFIX;
    return [...this.versions.keys()].find((name) => id === name || arn === this.arnOf(name));
  }
}
