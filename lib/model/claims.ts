import { NAME_PATTERN } from './names';

/**
 * Whatever holds room on a node is a claim. An operator's reservation is known by its bare name, and a feature's by
 * `OWNER:NAME`. No name that a user can type has a colon, so nobody can reserve or release a feature's claim.
 */
export interface ClaimId {
  /** Lower-case letters, such as `pool`. Absent for an operator's reservation. */
  readonly owner?: string;
  readonly name: string;
}

export function claimName({ owner, name }: ClaimId): string {
  return owner === undefined ? name : `${owner}:${name}`;
}

export function parseClaimName(text: string): ClaimId | undefined {
  const [, owner, name = ''] = /^(?:([a-z]+):)?(.*)$/.exec(text) ?? [];
  return new RegExp(NAME_PATTERN).test(name) ? { owner, name } : undefined;
}

/** The name that `owner` knows a claim by, if it is one of its own. */
export function nameOwnedBy(owner: string, text: string): string | undefined {
  const claim = parseClaimName(text);
  return claim?.owner === owner ? claim.name : undefined;
}
