import { createHash } from 'node:crypto';

/* Properties and return values are those of the CloudFormation Template Reference. Other types get only a name. */

export interface Wait {
  /** What is still being waited for, if anything. Throws if the resource has failed. */
  obstacle(): string | undefined;
  /** The resource's own limit. */
  readonly timeoutMs?: number;
}

export interface Deployed {
  readonly ref: string;
  readonly attributes?: Record<string, string>;
  /** Follows a creation or an update. */
  readonly ready?: Wait;
  readonly remove?: () => void;
  /** Follows `remove`. */
  readonly gone?: Wait;
}

export type Handlers = Record<string, (properties, about: { generatedName: string; aliases: string[] }) => Deployed>;

export const digest = (value: unknown, length: number) =>
  createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, length);
