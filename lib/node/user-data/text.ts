import type * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import { Stack } from 'aws-cdk-lib/core';
import { readIntrinsic } from '../../private/intrinsics';
import { UNKNOWN } from '../../shell/words';

/* What can be known at synthesis of user data that holds tokens. */

/** Counted for each value that is known only at deployment. CloudFormation's generated names are shorter. */
const TOKEN_BYTES = 128;
const PSEUDO_PARAMETER_BYTES = 32;

/** The text of the user data, its multipart sections included, with `UNKNOWN` for what is known only at deploy time. */
export function visibleUserData(group: autoscaling.AutoScalingGroup): string {
  return visibleText(Stack.of(group).resolve(group.userData.render()));
}

function visibleText(value: unknown): string {
  if (typeof value !== 'object') return String(value);
  const intrinsic = readIntrinsic(value);
  if (intrinsic?.kind === 'join') return intrinsic.parts.map(visibleText).join(intrinsic.separator);
  if (intrinsic?.kind === 'sub') return intrinsic.template.replace(/\$\{[^!}]*\}/g, UNKNOWN).replaceAll('${!', '${');
  return intrinsic?.kind === 'base64' && intrinsic.argument ? visibleText(intrinsic.argument) : UNKNOWN;
}

/** The literal text of a resolved CloudFormation string, with base64 parts in the clear, and its size once deployed. */
export function asDeployed(value: unknown): { text: string; bytes: number } {
  if (typeof value === 'string') return { text: value, bytes: Buffer.byteLength(value) };
  const intrinsic = readIntrinsic(value);
  if (intrinsic?.kind === 'join') {
    const { separator } = intrinsic;
    const parts = intrinsic.parts.map(asDeployed);
    return {
      text: parts.map((part) => part.text).join(separator),
      bytes: parts.reduce((sum, part) => sum + part.bytes, Buffer.byteLength(separator) * (parts.length - 1)),
    };
  }
  if (intrinsic?.kind === 'base64') {
    const { text, bytes } = asDeployed(intrinsic.argument);
    return { text, bytes: Math.ceil(bytes / 3) * 4 };
  }
  if (intrinsic?.kind === 'ref' && intrinsic.name.startsWith('AWS::'))
    return { text: '', bytes: PSEUDO_PARAMETER_BYTES };
  // Functions such as Fn::Sub and Fn::If can hold any amount of literal text.
  return { text: '', bytes: Math.max(TOKEN_BYTES, Buffer.byteLength(JSON.stringify(value))) };
}
