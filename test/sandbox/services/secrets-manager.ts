import type { Account } from '../account';
import { type Api, ApiError } from '../api';

/** The service ends each ARN with a hyphen and six random characters. */
const SUFFIX = '-a1B2c3';

/** Secrets with one version each, and no key of their own. */
export class SecretsManager {
  private readonly values = new Map<string, string | Buffer>();

  constructor(private readonly account: Account) {}

  /** Returns its ARN. */
  put(name: string, value: string | Buffer): string {
    this.values.set(name, value);
    return this.arnOf(name);
  }

  api(): Api {
    return {
      GetSecretValue: {
        access: ({ SecretId }) => [{ resource: this.arnOf(this.find(SecretId) ?? SecretId.split(':').at(-1)) }],
        run: ({ SecretId }) => {
          const Name = this.find(SecretId);
          if (!Name) throw new ApiError('ResourceNotFoundException', 'There is no such secret.');
          const value = this.values.get(Name);
          const content =
            typeof value === 'string' ? { SecretString: value } : { SecretBinary: value.toString('base64') };
          return { ARN: this.arnOf(Name), Name, VersionStages: ['AWSCURRENT'], ...content };
        },
      },
    };
  }

  private arnOf(name: string): string {
    return this.account.arn('secretsmanager', `secret:${name}${SUFFIX}`);
  }

  /** By its name, its ARN, or its ARN without the suffix. */
  private find(id: string): string | undefined {
    return [...this.values.keys()].find((name) => id === name || [id, id + SUFFIX].includes(this.arnOf(name)));
  }
}
