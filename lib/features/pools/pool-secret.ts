import type * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import type { SecretReference } from '../../model/features/pools/source';
import { InputError } from '../../model/quantities';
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
