import { Fn, Stack, Token } from 'aws-cdk-lib/core';
import type { Construct } from 'constructs';
import type { Permission } from '../../node/iam/permissions';
import { stableText } from '../../private/fingerprint';
import { readIntrinsic } from '../../private/intrinsics';

/** A token, or a variable of `Fn::Sub`. Either may hold a dot or a colon. */
const VARIABLE = String.raw`\$\{[^}]+\}`;
const LABEL = `(?:${VARIABLE}|[a-z0-9-])+`;
const IN_ECR = new RegExp(
  String.raw`^(${LABEL})\.dkr[.-]ecr(?:-fips)?\.(${LABEL})\.[^/]+/((?:${VARIABLE}|[\w./-])+)(?:[:@]|$)`,
);

/** What it takes to pull those of `images` that are in a private ECR repository. */
export function toPullByName(scope: Construct, images: readonly string[]): Permission[] {
  const arns = images.flatMap((image) => repositoryArnOf(scope, image) ?? []);
  if (arns.length === 0) return [];
  return [
    {
      actions: ['ecr:BatchCheckLayerAvailability', 'ecr:BatchGetImage', 'ecr:GetDownloadUrlForLayer'],
      resources: [...new Map(arns.map((arn) => [stableText(scope, arn), arn])).values()],
    },
    {
      actions: ['ecr:GetAuthorizationToken'],
      resources: ['*'],
      wildcardReason: 'ecr:GetAuthorizationToken has no resource-level permissions.',
    },
  ];
}

function repositoryArnOf(scope: Construct, image: string): string | undefined {
  const stack = Stack.of(scope);
  const resolved = Token.isUnresolved(image) ? stack.resolve(image) : image;
  // An asset's name is one token: text, or an `Fn::Sub` where the stack's account or Region is open.
  const intrinsic = readIntrinsic(resolved);
  const template = intrinsic?.kind === 'sub' ? intrinsic.template : undefined;
  const [, account, region, name] = IN_ECR.exec(template ?? (typeof resolved === 'string' ? resolved : image)) ?? [];
  if (!account || !region || !name) return undefined;
  const ending = `ecr:${region}:${account}:repository/${name}`;
  return `arn:${stack.partition}:${template !== undefined && ending.includes('${') ? Fn.sub(ending) : ending}`;
}
