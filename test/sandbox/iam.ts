import { createHash } from 'node:crypto';
import type { Account } from './account';
import type { Access } from './api';

/* The IAM User Guide's "Policy evaluation logic" and "Condition operators", for identity policies. */

export interface Credentials {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string;
}

export interface Caller {
  /** An instance id, a role's or user's name, or `admin`. */
  readonly name: string;
  readonly arn: string;
  /** The role or user whose policies apply. */
  readonly principal: string;
  readonly context?: Access['context'];
}

export const ADMIN = 'admin';

const allow = (...Action: string[]) => [{ Effect: 'Allow', Action, Resource: '*' }];

/** What AWS's managed policies allow of the calls that the sandbox serves (AWS Managed Policy Reference). */
const AWS_MANAGED = {
  AdministratorAccess: allow('*'),
  AmazonEC2ContainerServiceforEC2Role: allow(
    'ecs:UpdateContainerInstancesState',
    'logs:CreateLogStream',
    'logs:PutLogEvents',
  ),
  AmazonSSMManagedInstanceCore: allow(
    'ssm:ListInstanceAssociations',
    'ssm:UpdateInstanceAssociationStatus',
    'ssm:PutComplianceItems',
    'ssm:GetDocument',
    'ssm:DescribeDocument',
    'ssm:GetParameter',
    'ssm:GetParameters',
  ),
};

const list = (value): unknown[] => (value === undefined ? [] : [value].flat());

function like(pattern: string, value: string, flags = ''): boolean {
  const source = pattern
    .replace(/[.+^${}()|[\]\\]/g, '\\$&')
    .replaceAll('*', '.*')
    .replaceAll('?', '.');
  return new RegExp(`^${source}$`, flags).test(value);
}

const COMPARISONS = {
  StringEquals: (wanted, value) => wanted === value,
  StringEqualsIgnoreCase: (wanted, value) => wanted.toLowerCase() === value.toLowerCase(),
  StringLike: like,
  ArnEquals: like,
  ArnLike: like,
  Bool: (wanted, value) => wanted === value,
};

function holds(operator: string, wanted: string[], values: string[]): boolean {
  if (operator === 'Null') return wanted.includes(String(values.length === 0));
  const [, set, name, ifExists] = /^(?:(ForAllValues|ForAnyValue):)?(.*?)(IfExists)?$/.exec(operator);
  const negated = name.includes('Not');
  const compare = COMPARISONS[name.replace('Not', '')];
  if (!compare) throw new Error(`the sandbox does not model the IAM condition operator ${operator}`);
  const test = (value: string) => wanted.some((it) => compare(it, value)) !== negated;
  if (set === 'ForAllValues') return values.every(test);
  if (values.length === 0) return Boolean(ifExists) || (negated && !set);
  return values.some(test);
}

function applies(statement, { action, resource, context = {} }: Access): boolean {
  const keys = new Map(Object.entries(context).map(([key, value]) => [key.toLowerCase(), list(value).map(String)]));
  const valuesOf = (key: string) => keys.get(key.toLowerCase()) ?? [];
  // A policy variable with no value matches nothing, so it is left as it is.
  const expand = (text) => String(text).replace(/\$\{([^}]+)\}/g, (whole, key) => valuesOf(key)[0] ?? whole);
  const covers = (element: string, value: string, flags?: string) => {
    const named = list(statement[element] ?? statement[`Not${element}`]).some((it) => like(expand(it), value, flags));
    return named === element in statement;
  };
  return (
    covers('Action', action, 'i') &&
    covers('Resource', resource) &&
    Object.entries(statement.Condition ?? {}).every(([operator, tests]) =>
      Object.entries(tests).every(([key, wanted]) => holds(operator, list(wanted).map(expand), valuesOf(key))),
    )
  );
}

/** Denied unless a statement allows it, and an explicit denial wins. */
export function isAllowed(statements, access: Access): boolean {
  const effects = statements.filter((statement) => applies(statement, access)).map(({ Effect }) => Effect);
  return effects.includes('Allow') && !effects.includes('Deny');
}

interface Principal {
  readonly kind: 'role' | 'user';
  /** Other names that a test may use for it. */
  readonly aliases: string[];
  readonly managedPolicyArns: string[];
}

export class Iam {
  readonly principals = new Map<string, Principal>();
  /** By the policy's ARN, or by any unique key for an inline one. */
  readonly policies = new Map<string, { statements: object[]; attachedTo: string[] }>();
  private readonly callers = new Map<string, Caller>();

  constructor(private readonly account: Account) {
    this.principals.set(ADMIN, { kind: 'user', aliases: [], managedPolicyArns: ['policy/AdministratorAccess'] });
  }

  /** `reference` is a role's or user's name, its construct path or the end of that, or the start of its logical id. */
  credentialsFor(reference: string): Credentials {
    const principal = this.find(reference);
    const isRole = this.principals.get(principal).kind === 'role';
    const arn = isRole ? this.sessionArn(principal, 'sandbox') : this.account.arn('iam', `user/${principal}`);
    return this.issue({ name: principal, arn, principal });
  }

  instanceCredentials(role: string, instanceId: string): Credentials {
    const source = this.account.arn('ec2', `instance/${instanceId}`);
    const context = { 'ec2:SourceInstanceARN': source, 'ssm:SourceInstanceARN': source };
    return this.issue({ name: instanceId, arn: this.sessionArn(role, instanceId), principal: role, context });
  }

  callerOf(accessKeyId: string): Caller | undefined {
    return this.callers.get(accessKeyId);
  }

  allows({ principal, context }: Caller, access: Access): boolean {
    const managed = this.principals.get(principal)?.managedPolicyArns ?? [];
    const statements = [
      ...managed.flatMap((arn) => AWS_MANAGED[arn.split('/').pop()] ?? []),
      ...[...this.policies]
        .filter(([arn, { attachedTo }]) => attachedTo.includes(principal) || managed.includes(arn))
        .flatMap(([, policy]) => policy.statements),
    ];
    const global = { 'aws:RequestedRegion': this.account.region, 'aws:PrincipalAccount': this.account.id };
    return isAllowed(statements, { ...access, context: { ...global, ...context, ...access.context } });
  }

  private find(reference: string): string {
    if (this.principals.has(reference)) return reference;
    const having = (test: (alias: string) => boolean) =>
      [...this.principals].filter(([, { aliases }]) => aliases.some(test)).map(([name]) => name);
    const exact = having(
      (alias) => `/${alias}`.endsWith(`/${reference}`) || alias.replace(/[0-9A-F]{8}$/, '') === reference,
    );
    const found = exact.length > 0 ? exact : having((alias) => alias.startsWith(reference));
    if (found.length === 1) return found[0];
    const known = [...this.principals.keys()].join(', ');
    throw new Error(`"${reference}" names ${found.length} roles or users; use one of ${known}`);
  }

  private sessionArn(role: string, session: string): string {
    return this.account.arn('sts', `assumed-role/${role}/${session}`);
  }

  private issue(caller: Caller): Credentials {
    const accessKeyId = `SANDBOX${createHash('sha256').update(caller.arn).digest('hex').slice(0, 13).toUpperCase()}`;
    this.callers.set(accessKeyId, caller);
    return { accessKeyId, secretAccessKey: 'sandbox' };
  }
}
