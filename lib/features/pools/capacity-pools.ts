import type * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as iam from 'aws-cdk-lib/aws-iam';
import { Construct } from 'constructs';
import {
  checkPoolLabels,
  type PoolDefinition,
  type PoolsSpec,
  poolLabel,
  reservationNameOf,
} from '../../model/features/pools/pools';
import { InputError } from '../../model/quantities';
import type { StandingReservation } from '../../model/spec';
import type { Hardware } from '../../node/instance-types';
import { acknowledgeWildcards } from '../../node/permissions';
import { keepInstancePolicyWithinIamLimits } from '../../node/policy-limits';
import { shortages } from '../../node/standing-reservations';
import { checkedFor, invalid, warn } from '../../private/validation';
import { type IPool, Pool } from './pool';
import type { LivePoolOptions, PoolOptions } from './pool-options';
import type { PoolSource } from './pool-source';
import { readDefinition, readPoolName } from './read-options';

interface CapacityPoolsProps {
  readonly group: autoscaling.AutoScalingGroup;
  readonly types: readonly Hardware[];
  /** The standing reservations that are not pools. */
  readonly reservations: readonly StandingReservation[];
  readonly live?: LivePoolOptions;
}

/** The pools of one capacity, and the instances' access to their sources. */
export class CapacityPools extends Construct {
  private readonly standing = new Map<string, PoolDefinition>();
  private policy?: iam.Policy;

  constructor(
    scope: Construct,
    id: string,
    private readonly props: CapacityPoolsProps,
  ) {
    super(scope, id);
    const { sources = [], allowIpcNamespaces, allowLoaderImages } = props.live ?? {};
    if (allowIpcNamespaces && !allowLoaderImages) {
      throw invalid(
        scope,
        'livePools.allowIpcNamespaces needs allowLoaderImages, since a loader fills the namespace; set both',
      );
    }
    for (const source of sources) this.grant(source);
  }

  /** Nothing for a capacity that does not use pools. */
  get spec(): PoolsSpec | undefined {
    if (this.standing.size === 0 && !this.props.live) return undefined;
    return {
      standing: Object.fromEntries(this.standing),
      liveLoaders: this.props.live?.allowLoaderImages,
      liveIpcNamespaces: this.props.live?.allowIpcNamespaces,
    };
  }

  /** All the standing reservations, the pools' among them. */
  get reservations(): StandingReservation[] {
    return this.reservationsWith(this.standing);
  }

  add(name: string, options: PoolOptions): IPool {
    const definition = checkedFor(this, () => this.check(readPoolName(name), options));
    this.standing.set(name, definition);
    if (options.source) this.grant(options.source);
    const { source, ipcNamespace } = definition;
    // The prefix keeps a pool's name from meeting the policy's id, or the ids that CDK gives a meaning.
    return Pool.fromPoolAttributes(this, `Pool-${name}`, {
      poolName: name,
      version: source?.version,
      writable: !source,
      ipcNamespace,
    });
  }

  private check(name: string, options: PoolOptions): PoolDefinition {
    try {
      if (this.standing.has(name)) throw new InputError('the capacity already has a pool of this name; choose another');
      const definition = readDefinition(options);
      const all = new Map(this.standing).set(name, definition);
      checkPoolLabels([...all].map(([each, { source }]) => poolLabel(each, source?.version)));
      for (const { certain, message } of shortages(this.reservationsWith(all), this.props.types)) {
        if (certain) throw new InputError(message);
        warn(this, 'reservationsMayNotFit', message);
      }
      return definition;
    } catch (error) {
      throw error instanceof InputError ? new InputError(`pool "${name}": ${error.message}`) : error;
    }
  }

  private reservationsWith(pools: ReadonlyMap<string, PoolDefinition>): StandingReservation[] {
    const own = [...pools].map(([name, { size }]) => ({ name: reservationNameOf(name), memory: size, cpu: 0 }));
    return [...this.props.reservations, ...own];
  }

  private grant({ _permissions: permissions, _key: key }: PoolSource): void {
    if (permissions.length === 0) return;
    const { group } = this.props;
    this.policy ??= new iam.Policy(this, 'Policy', { roles: [group.role] });
    keepInstancePolicyWithinIamLimits(this.policy);
    for (const permission of permissions) {
      this.policy.addStatements(new iam.PolicyStatement(permission));
      acknowledgeWildcards(this.policy, permission);
    }
    // An instance loads its pools as it boots.
    const resource = group.node.defaultChild;
    resource?.node.addDependency(this.policy);
    if (resource) key?.grantDecrypt(group.role).applyBefore(resource);
  }
}
