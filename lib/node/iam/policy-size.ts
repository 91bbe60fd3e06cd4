import { Stack } from 'aws-cdk-lib/core';
import type { IConstruct } from 'constructs';
import { topStackOf } from '../../private/identity';
import { readIntrinsic } from '../../private/intrinsics';

/** What IAM will count for a policy or a part of one. Values that are known only at deployment make it a range. */
export interface PolicySize {
  readonly least: number;
  readonly likely: number;
}

const PSEUDO_PARAMETERS = new Map([
  ['AWS::Partition', { least: 3, likely: 10 }],
  ['AWS::Region', { least: 9, likely: 14 }],
  ['AWS::AccountId', { least: 12, likely: 12 }],
]);
/** CloudFormation names a resource STACK-LOGICALID-RANDOM. */
const RANDOM_ENDING = 15;
/** A resource may have a name of the user's choosing instead. */
const CHOSEN_NAME = 40;
const ARN_BEFORE_NAME = 65;
const ANY_VALUE = 150;

export function sizeOf(scope: IConstruct, value: unknown): PolicySize {
  return measure(Stack.of(scope).resolve(value), topStackOf(scope).stackName.length);
}

export function totalSize(sizes: readonly PolicySize[], extra = 0): PolicySize {
  return sizes.reduce((a, b) => ({ least: a.least + b.least, likely: a.likely + b.likely }), exactly(extra));
}

const exactly = (size: number) => ({ least: size, likely: size });

function measure(value: unknown, stackName: number): PolicySize {
  if (value === undefined) return exactly(0);
  // IAM does not count white space.
  if (typeof value !== 'object' || value === null) return exactly(JSON.stringify(value).replaceAll(' ', '').length);
  const all = (items: readonly unknown[], extra: number) =>
    totalSize(
      items.map((item) => measure(item, stackName)),
      extra,
    );
  if (Array.isArray(value)) return all(value, value.length + 1);

  const intrinsic = readIntrinsic(value);
  const name = (logicalId: string) => Math.max(stackName + logicalId.length + RANDOM_ENDING, CHOSEN_NAME);
  const quoted = (size: PolicySize) => totalSize([size], 2);
  switch (intrinsic?.kind) {
    case undefined:
      return all(Object.entries(value).flat(), 2 * Object.keys(value).length + 1);
    case 'ref':
      return quoted(PSEUDO_PARAMETERS.get(intrinsic.name) ?? { least: 1, likely: name(intrinsic.name) });
    case 'getAtt':
      return quoted({ least: 1, likely: ARN_BEFORE_NAME + name(intrinsic.logicalId) });
    case 'join':
      // The parts share one pair of quotes.
      return all(intrinsic.parts, (intrinsic.separator.length - 2) * (intrinsic.parts.length - 1));
    default:
      return quoted({ least: 1, likely: ANY_VALUE });
  }
}
