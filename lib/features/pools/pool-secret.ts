import type * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import type { SecretReference } from '../../model/features/pools/source';
import { InputError, quote } from '../../model/quantities';
import type { Permission } from '../../node/iam/permissions';
import { toReadSecret } from './source-permissions';

/** A value that an instance fetches each time that it loads a pool. Only its address is in the stack. */
export class PoolSecret {
  /**
   * The current text of a secret. The instances are granted the read.
   *
   * @param secret the secret
   * @param field a top-level field, if the secret is JSON and only that is wanted
   */
  public static fromSecretsManager(secret: secretsmanager.ISecret, field?: string): PoolSecret {
    if (typeof secret?.secretArn !== 'string') {
      throw new InputError('a secret must be one of Secrets Manager, never its value; give a secretsmanager.ISecret');
    }
    if (field === '') throw new InputError("a secret's field is empty; name it, or leave it out for the whole secret");
    checkFindable(secret);
    return new PoolSecret({ arn: secret.secretArn, field }, toReadSecret(secret));
  }

  /** @internal */
  public readonly _reference: SecretReference;
  /** @internal */
  public readonly _permissions: Permission[];

  private constructor(reference: SecretReference, permissions: Permission[]) {
    this._reference = reference;
    this._permissions = permissions;
  }
}

/** Secrets Manager takes a partial ARN that ends like a complete one for a complete one. */
function checkFindable({ secretArn, secretFullArn }: secretsmanager.ISecret): void {
  const [, name] = /:secret:(.*-[A-Za-z0-9]{6})$/.exec(secretArn) ?? [];
  if (name === undefined || secretFullArn !== undefined) return;
  throw new InputError(
    `the secret's name ${quote(name)} ends in a hyphen and six characters, which Secrets Manager takes for an ARN's ` +
      'suffix; import it by its complete ARN, with Secret.fromSecretCompleteArn',
  );
}
