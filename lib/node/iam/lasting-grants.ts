import * as iam from 'aws-cdk-lib/aws-iam';
import { Lazy, Stack } from 'aws-cdk-lib/core';
import type { Construct } from 'constructs';
import { fingerprint } from '../../private/fingerprint';
import { inform } from '../../private/validation';
import { acknowledgeWildcards, type Permission } from './permissions';
import { holdersOf, LASTING_GRANTS_ID } from './policy-holders';
import { DEFAULT_MANAGED_QUOTA, EMPTY_DOCUMENT, MAX_MANAGED_SIZE } from './policy-limits';
import { sizeOf } from './policy-size';

const statementOf = (permission: Permission) => new iam.PolicyStatement(permission);

/**
 * A second copy of the instances' grants to read what a deploy may replace: the agent's archive and pools' sources.
 *
 * A deploy rewrites the instance role's policies early, while instances still boot and reload with the old spec. This
 * policy's logical id follows its content, so CloudFormation creates the new one beside the old, and deletes the old
 * only in its cleanup. It is a managed policy so that the two never count against the limit on inline ones.
 */
export class LastingGrants extends iam.CfnManagedPolicy {
  /** @param beside a policy of the instance role. An immutable role gets neither. */
  constructor(
    scope: Construct,
    private readonly beside: iam.CfnPolicy,
    private readonly wanted: () => readonly Permission[],
  ) {
    super(scope, LASTING_GRANTS_ID, {
      roles: beside.roles,
      policyDocument: Lazy.uncachedAny({
        produce: () => new iam.PolicyDocument({ statements: this.fitting().map(statementOf) }),
      }),
    });
    const usualId = () => Stack.of(this).getLogicalId(this);
    this.overrideLogicalId(Lazy.uncachedString({ produce: () => usualId() + fingerprint(this, this.fitting()) }));
    acknowledgeWildcards(this, () => this.fitting());
    this.node.addValidation({
      validate: () => {
        this.reportGaps();
        return [];
      },
    });
  }

  /** It is only a safeguard, so it gives way where it would make a deploy fail. */
  protected override shouldSynthesize(): boolean {
    const holders = holdersOf(this.beside);
    return (
      holders.length > 0 && holders.every(({ managed, lasting }) => managed + 2 * lasting <= DEFAULT_MANAGED_QUOTA)
    );
  }

  private fitting(): Permission[] {
    let room = MAX_MANAGED_SIZE - EMPTY_DOCUMENT;
    return this.wanted().filter((permission) => {
      const size = sizeOf(this, statementOf(permission).toJSON()).likely + 1;
      if (size > room) return false;
      room -= size;
      return true;
    });
  }

  private reportGaps(): void {
    if (holdersOf(this.beside).length === 0) return;
    if (this.shouldSynthesize() && this.fitting().length === this.wanted().length) return;
    inform(
      this,
      'oldSourcesNotKept',
      "IAM's limits leave the instance role no room to keep all its old grants through a deploy, so an instance that boots while one replaces the agent or a pool's source may fail and be replaced; give the role fewer managed policies, or the sources shorter keys",
    );
  }
}
