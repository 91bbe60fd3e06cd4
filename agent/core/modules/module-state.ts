import { claimName, nameOwnedBy } from '../../../lib/model/claims';
import type { Amounts } from '../../../lib/model/quantities';
import type { ReleaseRequest, ReserveRequest } from '../../../lib/model/verbs/core';
import type { Moment } from '../../platform/time';
import { claimNamed, decide, ended, isLive, withClaim } from '../claims/claims';
import { fitRefusal } from '../claims/fit';
import type { Claim, Retirement, State } from '../state/state';

/**
 * The state as one module sees it: its own fields and its own claims, whose names it gives without the owner.
 * It is immutable, so that planners stay pure. A change takes effect through the module's `StatePort`.
 */
export class ModuleState<Part extends object = object> {
  /** For the core, which stores it. */
  static whole(state: ModuleState): State {
    return state.whole;
  }

  constructor(
    private readonly owner: string,
    private readonly whole: State & Part,
  ) {}

  get own(): Part {
    return this.whole;
  }

  get retirement(): Retirement | undefined {
    return this.whole.retirement;
  }

  /** Requests issued up to this time cannot be ordered, because what came after them is forgotten. */
  get forgottenUpTo(): number {
    return this.whole.forgottenUpTo;
  }

  get liveClaims(): ReadonlyMap<string, Claim> {
    return ownedBy(this.owner, this.whole.intents.filter(isLive));
  }

  /** It may have ended. */
  claim(name: string): Claim | undefined {
    return claimNamed(this.whole, this.fullName(name));
  }

  withOwn(fields: Part): ModuleState<Part> {
    return this.with({ ...this.whole, ...fields });
  }

  withClaim(name: string, claim: Omit<Claim, 'name'>): ModuleState<Part> {
    return this.with(withClaim(this.whole, { ...claim, name: this.fullName(name) }));
  }

  withClaimReleased(name: string, issuedAt: number): ModuleState<Part> {
    return this.withClaim(name, ended({ name, issuedAt }, 'released'));
  }

  /** For a module that drops its record of these requests, so that a late one cannot revive what they ended. */
  forgetting(requests: readonly { readonly issuedAt: number }[]): ModuleState<Part> {
    const forgottenUpTo = Math.max(this.forgottenUpTo, ...requests.map(({ issuedAt }) => issuedAt));
    return this.with({ ...this.whole, forgottenUpTo });
  }

  /** Orders, leases and refuses a change to a claim as if an operator had asked for it. */
  decideClaim(request: ReserveRequest | ReleaseRequest, reservable: Amounts, now: Moment) {
    const named = { ...request, name: this.fullName(request.name) };
    const { state, claim } = decide(this.whole, named, { standingNames: [], reservable }, now);
    return { state: this.with(state), claim };
  }

  /** The arithmetic and the fix, if the claim could never fit beside the others that have no end. */
  fitRefusal(name: string, amounts: Amounts, reservable: Amounts): string | undefined {
    return fitRefusal(this.whole, { name: this.fullName(name), ...amounts }, reservable);
  }

  private fullName(name: string): string {
    return claimName({ owner: this.owner, name });
  }

  private with(next: State): ModuleState<Part> {
    return next === this.whole ? this : new ModuleState<Part>(this.owner, { ...this.whole, ...next });
  }
}

/** The entries that are `owner`'s, by the names that it knows them by. */
export function ownedBy<T extends { readonly name: string }>(owner: string, all: readonly T[]): Map<string, T> {
  return new Map(
    all.flatMap((each) => {
      const name = nameOwnedBy(owner, each.name);
      return name === undefined ? [] : [[name, each]];
    }),
  );
}
