import type * as ecr from 'aws-cdk-lib/aws-ecr';
import type * as s3 from 'aws-cdk-lib/aws-s3';
import type * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import { Token } from 'aws-cdk-lib/core';
import type { Permission } from '../../node/iam/permissions';

/** The stock `grantRead` would also let the instances list the whole bucket. */
export function toRead(bucket: s3.IBucket, keyOrPrefix: string): Permission[] {
  const actions = ['s3:GetObject'];
  const isToken = Token.isUnresolved(keyOrPrefix);
  // IAM would take these characters for wildcards or a variable.
  const literal = isToken ? keyOrPrefix : keyOrPrefix.replace(/[*?$]/g, (character) => `\${${character}}`);
  if (!isToken && !/(^|\/)$/.test(keyOrPrefix)) return [{ actions, resources: [bucket.arnForObjects(literal)] }];
  return [
    {
      actions,
      resources: [bucket.arnForObjects(`${literal}*`)],
      wildcardReason: 'A pool is loaded from every object under this prefix.',
    },
    {
      actions: ['s3:ListBucket'],
      resources: [bucket.bucketArn],
      conditions: literal === '' ? undefined : { StringLike: { 's3:prefix': `${literal}*` } },
    },
  ];
}

/** The stock `grantRead` gives no statement that a deploy could wait for. */
export function toReadSecret(secret: secretsmanager.ISecret & { arnForPolicies?: string }): Permission[] {
  const { secretArn, secretFullArn, arnForPolicies, encryptionKey, env } = secret;
  // An ARN lacks its six random characters if the secret is imported by name, or is defined in another account or
  // Region. Only the protected `arnForPolicies` of CDK's own secrets knows of the second case.
  const resource = arnForPolicies ?? secretFullArn ?? `${secretArn}-??????`;
  const read = { actions: ['secretsmanager:GetSecretValue'], resources: [resource] };
  if (!encryptionKey) return [read];
  const conditions = { StringEquals: { 'kms:ViaService': `secretsmanager.${env.region}.amazonaws.com` } };
  return [read, { actions: ['kms:Decrypt'], resources: [encryptionKey.keyArn], conditions }];
}

export function toPull(repository: ecr.IRepository): Permission[] {
  return [
    {
      actions: ['ecr:BatchCheckLayerAvailability', 'ecr:BatchGetImage', 'ecr:GetDownloadUrlForLayer'],
      resources: [repository.repositoryArn],
    },
    {
      actions: ['ecr:GetAuthorizationToken'],
      resources: ['*'],
      wildcardReason: 'ecr:GetAuthorizationToken has no resource-level permissions.',
    },
  ];
}
