import { createHash } from 'node:crypto';
import {
  CfnElement,
  DefaultTokenResolver,
  type IPostProcessor,
  type IResolvable,
  type IResolveContext,
  Reference,
  Stack,
  Tokenization,
} from 'aws-cdk-lib/core';
import type { IConstruct } from 'constructs';
import { readIntrinsic } from './intrinsics';

const FINGERPRINT_LENGTH = 12;

/** JSON in which the order of keys does not show. */
function canonical(value: unknown): string {
  return JSON.stringify(value ?? null, (_, member) =>
    typeof member === 'object' && member !== null && !Array.isArray(member)
      ? Object.fromEntries(Object.entries(member).sort(([a], [b]) => (a < b ? -1 : 1)))
      : member,
  );
}

const asText = (fragment: unknown) => (typeof fragment === 'string' ? fragment : canonical(fragment));

/** A part of multipart user data then reads like plain user data, and is not escaped a second time. */
function inTheClear(value: unknown): unknown {
  const intrinsic = readIntrinsic(value);
  return intrinsic?.kind === 'base64' ? `base64(${asText(intrinsic.argument)})` : value;
}

/** Spells a reference by what it refers to. How a template spells one across stacks is settled only late in synthesis. */
class ToLogicalIds extends DefaultTokenResolver {
  constructor() {
    super({ join: (left, right) => asText(left ?? '') + asText(right ?? '') });
  }

  public override resolveToken(token: IResolvable, context: IResolveContext, postProcessor: IPostProcessor): unknown {
    if (!Reference.isReference(token)) return inTheClear(super.resolveToken(token, context, postProcessor));
    const { target, displayName } = token;
    const logicalId = CfnElement.isCfnElement(target) ? Stack.of(target).resolve(target.logicalId) : '';
    return `<${logicalId}.${displayName}>`;
  }
}

/** Text that is the same in each synthesis for a value that is, however its tokens happen to be numbered. */
export function stableText(scope: IConstruct, value: unknown): string {
  return canonical(Tokenization.resolve(value, { scope, resolver: new ToLogicalIds() }));
}

export function fingerprintOfText(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, FINGERPRINT_LENGTH);
}

/** It does not see a change in what a token turns out to be at deployment. */
export function fingerprint(scope: IConstruct, value: unknown): string {
  return fingerprintOfText(stableText(scope, value));
}
