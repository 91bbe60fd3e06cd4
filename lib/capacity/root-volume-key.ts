import * as iam from 'aws-cdk-lib/aws-iam';
import * as kms from 'aws-cdk-lib/aws-kms';
import { Stack, Token, TokenComparison } from 'aws-cdk-lib/core';
import type { Construct } from 'constructs';
import { InputError } from '../model/quantities';
import { warn } from '../private/validation';

const ROLE = 'AWSServiceRoleForAutoScaling';

/** Auto Scaling creates the volume as its service-linked role, which only the key's own policy can allow. */
export function letAutoScalingUse(scope: Construct, key: kms.IKey): void {
  checkKey(scope, key);
  const stack = Stack.of(scope);
  const resourceName = `aws-service-role/autoscaling.amazonaws.com/${ROLE}`;
  const role = stack.formatArn({ service: 'iam', region: '', resource: 'role', resourceName });
  // By a condition, since KMS refuses a principal that does not exist, and an account's first group creates this one.
  const allow = (actions: string[], conditions = {}) =>
    key.addToResourcePolicy(
      new iam.PolicyStatement({
        principals: [new iam.AnyPrincipal()],
        actions,
        resources: ['*'],
        conditions: {
          StringEquals: { 'kms:CallerAccount': stack.account },
          ArnEquals: { 'aws:PrincipalArn': role },
          ...conditions,
        },
      }),
    );
  allow(['kms:Decrypt', 'kms:DescribeKey', 'kms:Encrypt', 'kms:GenerateDataKey*', 'kms:ReEncrypt*']);
  const { statementAdded } = allow(['kms:CreateGrant'], { Bool: { 'kms:GrantIsForAWSResource': true } });
  if (statementAdded && !differ(key.env.account, stack.account)) return;
  warn(
    scope,
    'rootVolumeKeyNotGranted',
    `rootVolumeEncryptionKey is defined outside this app or account, and no instance launches unless ${ROLE} may use it and create grants on it; allow that, then acknowledge this warning`,
  );
}

const differ = (a: string, b: string) => Token.compareStrings(a, b) === TokenComparison.DIFFERENT;

function checkKey(scope: Construct, key: kms.IKey): void {
  const { region } = Stack.of(scope);
  if (differ(key.env.region, region)) {
    throw new InputError(`rootVolumeEncryptionKey is in ${key.env.region}; give a key in ${region}, as EBS requires`);
  }
  const resource = key.node.defaultChild;
  const spec = resource instanceof kms.CfnKey ? resource.keySpec : undefined;
  if (spec !== undefined && !Token.isUnresolved(spec) && spec !== kms.KeySpec.SYMMETRIC_DEFAULT) {
    throw new InputError(`rootVolumeEncryptionKey is ${spec}; give a symmetric encryption key, as EBS requires`);
  }
}
