import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import type * as ecs from 'aws-cdk-lib/aws-ecs';
import type * as iam from 'aws-cdk-lib/aws-iam';
import * as logs from 'aws-cdk-lib/aws-logs';
import * as ssm from 'aws-cdk-lib/aws-ssm';
import { AspectPriority, Aspects, Lazy, Stack, Tags } from 'aws-cdk-lib/core';
import type { Construct, IConstruct } from 'constructs';
import type { ICpuClass } from '../features/cpu/cpu-class';
import type { CpuClassOptions } from '../features/cpu/cpu-class-options';
import { CpuSettings } from '../features/cpu/cpu-settings';
import { readGpuSpec } from '../features/gpu/gpu-spec';
import { readHardwareSpec, reserveHugePages } from '../features/hardware/node-hardware';
import { overcommitCommands } from '../features/hardware/overcommit';
import { readPartitionSpec } from '../features/partitions/partitions';
import { CapacityPools } from '../features/pools/capacity-pools';
import type { IPool } from '../features/pools/pool';
import type { PoolOptions } from '../features/pools/pool-options';
import {
  CAPACITY_RECORD_VERSION,
  type CapacityRecord,
  capacityRecordsPath,
  type DocumentNames,
} from '../model/capacity-record';
import type { NodeSpec } from '../model/features';
import { PARTITION_VERBS } from '../model/features/partitions/verbs';
import { POOL_VERBS } from '../model/features/pools/verbs';
import { NODE_PATHS } from '../model/layout';
import { TAGS } from '../model/names';
import { usesNodeImage } from '../model/placeholders';
import { SPEC_VERSION } from '../model/spec';
import { CORE_VERBS } from '../model/verbs/core';
import { MonitoredNodes } from '../monitoring/monitored-nodes';
import { findInEnvironment, isSameCluster, nameSuffix } from '../private/identity';
import { checkedFor, invalid, readName, report } from '../private/validation';
import { AgentAsset } from './agent-asset';
import type { DocumentSettings } from './document-content';
import { Documents, documentNames } from './documents';
import { extensibleGroup, visibleUserData, warnIfRoleIsExposed } from './group-checks';
import { allowInstanceTags, instancePolicy } from './instance-policy';
import { type Hardware, hardwareOf } from './instance-types';
import type { NodeAgentOptions } from './node-agent-options';
import { OperatorGrants } from './operator-grants';
import { Placeholders } from './placeholders';
import { keepInstancePolicyWithinIamLimits } from './policy-limits';
import { readPlaceholderImage, readSettings } from './settings';
import { dependOnRoutes } from './subnet-routes';
import { installAgent, writeFile } from './user-data';
import { userDataFindings } from './user-data-checks';

/** Properties of a `NodeAgent`. */
export interface NodeAgentProps extends NodeAgentOptions {
  /**
   * The group whose instances get the agent.
   *
   * It must be defined in the same stack, with a role and with user data that can be extended, on an image
   * based on the ECS-optimized Amazon Linux 2023.
   */
  readonly autoScalingGroup: autoscaling.IAutoScalingGroup;
}

/**
 * Installs the node agent on an Auto Scaling group of your own.
 *
 * It extends the group's user data, role and tags, and creates the placeholder tasks and the SSM documents.
 * Your own `ECS_RESERVED_MEMORY` and `ECS_INSTANCE_ATTRIBUTES` are kept. For a new group, use `HpcCapacity`.
 */
export class NodeAgent extends MonitoredNodes {
  /** What operators call these instances. */
  public readonly capacityName: string;

  /** Holds the boot and agent logs, in one stream for each instance. */
  public readonly logGroup: logs.ILogGroup;

  /**
   * What job profiles are fitted to. The spec follows the pools and classes that are added.
   *
   * @internal
   */
  public readonly _nodes: { readonly types: readonly Hardware[]; readonly spec: NodeSpec };

  private readonly cluster: ecs.ICluster;
  private readonly group: autoscaling.AutoScalingGroup;
  private readonly cpu: CpuSettings;
  private readonly operatorGrants: OperatorGrants;
  private readonly placeholders: Placeholders;
  private readonly pools: CapacityPools;
  private readonly documentSettings: DocumentSettings;
  private readonly setUpCommands: string[];
  private poolDocuments?: DocumentNames;

  constructor(scope: Construct, id: string, props: NodeAgentProps) {
    super(scope, id, props.cluster.clusterName);
    this.cluster = props.cluster;
    this.capacityName = checkedFor(this, () => readName('capacityName', props.capacityName, id));
    this.group = checkedFor(this, () => extensibleGroup(this, props.autoScalingGroup));
    const types = checkedFor(this, () => hardwareOf(props));
    const cpu = new CpuSettings(this, props.systemCpus, types);
    this.cpu = cpu;
    const settings = checkedFor(this, () => readSettings(this, reserveHugePages(cpu.reserveIn(props)), types));
    const image = checkedFor(this, () => readPlaceholderImage(props.placeholderImage));
    this.refuseDuplicates();

    this.logGroup =
      props.logGroup ??
      new logs.LogGroup(this, 'Logs', { retention: props.logRetention ?? logs.RetentionDays.ONE_MONTH });
    const pools = new CapacityPools(this, 'Pools', {
      group: this.group,
      types,
      reservations: settings.reservations,
      live: props.livePools,
    });
    this.pools = pools;
    const spec: NodeSpec = {
      version: SPEC_VERSION,
      region: Stack.of(this).region,
      cluster: this.cluster.clusterName,
      capacity: this.capacityName,
      logGroup: this.logGroup.logGroupName,
      placeholder: {
        image,
        liveFamily: this.familyName('live'),
        standingFamily: this.familyName('standing'),
        served: usesNodeImage({ image }) || undefined,
      },
      ...settings,
      get reservations() {
        return pools.reservations;
      },
      get pools() {
        return pools.spec;
      },
      gpu: checkedFor(this, () => readGpuSpec(this, props, types, settings)),
      partition: checkedFor(this, () => readPartitionSpec(props)),
      hardware: checkedFor(this, () => readHardwareSpec(this, props, types)),
      get cpu() {
        return cpu.spec;
      },
    };
    this._nodes = { types, spec };
    const asset = new AgentAsset(this, 'Archive');
    const verbs = [...CORE_VERBS, ...(props.lendToPartitions ? PARTITION_VERBS : [])];
    const documents = documentNames(this.capacityName, nameSuffix(this), verbs);
    const agent = { source: asset.s3ObjectUrl, sha256: asset.sha256, build: asset.agentBuild };
    this.documentSettings = { ...spec, agent };
    this.placeholders = new Placeholders(this, 'Placeholders', spec);
    this.setUpCommands = overcommitCommands(props);
    this.install(spec, asset);
    this.publish(spec, documents);
    this.operatorGrants = new OperatorGrants(this, this.cluster, this.capacityName, documents);
    if (props.livePools) this.publishPoolDocuments();

    // User data and launch templates can change until synthesis.
    this.node.addValidation({
      validate: () => {
        warnIfRoleIsExposed(this, this.group);
        return report(this, userDataFindings(this.group, this.cluster, this._nodes));
      },
    });
  }

  /**
   * Defines a CPU class. The containers that it is applied to get whole cores of their own, and all others share the rest.
   *
   * @param name unique on these instances, by the same rules as a capacity's name
   */
  public addCpuClass(name: string, options?: CpuClassOptions): ICpuClass {
    return this.cpu.addClass(name, options);
  }

  /**
   * Adds a standing pool: its size is reserved on every instance, and it is loaded before the instance joins the cluster.
   *
   * @param name up to 40 letters, digits, `-`, `_` and `.`, starting with a letter or digit
   * @param options its size, source and owner
   */
  public addPool(name: string, options: PoolOptions): IPool {
    const pool = this.pools.add(name, options);
    this.placeholders.sizeDaemon();
    this.publishPoolDocuments();
    return pool;
  }

  /** Allows `grantee` to run `ecs-hpc status` on these instances, and to change nothing. */
  public grantReadStatus(grantee: iam.IGrantable): iam.Grant {
    return this.operatorGrants.readStatus(grantee);
  }

  /** Allows `grantee` to change these instances with `ecs-hpc`, `retire` included. `run` needs a job's `grantRun`. */
  public grantOperate(grantee: iam.IGrantable): iam.Grant {
    return this.operatorGrants.operate(grantee);
  }

  /**
   * Has the agent put these lines back in `ecs.config` if the user's commands lose them.
   *
   * @internal
   */
  public _keepEcsSettings(lines: string[]): void {
    this.setUpCommands.push(writeFile(NODE_PATHS.stackEcsConfig, lines.join('\n')));
  }

  private refuseDuplicates(): void {
    // Those with no grants yet are this one, and any whose constructor threw.
    for (const other of findInEnvironment(this, (each) => each instanceof NodeAgent).filter(
      (each) => each.operatorGrants,
    )) {
      if (other.group === this.group) {
        throw invalid(
          this,
          `autoScalingGroup ${this.group.node.path} already has the agent ${other.node.path}; use that one`,
        );
      }
      if (other.capacityName === this.capacityName && isSameCluster(other.cluster, this.cluster)) {
        throw invalid(
          this,
          `capacityName "${this.capacityName}" is already used in this cluster, by ${other.node.path}; give each a capacityName of its own`,
        );
      }
    }
  }

  private familyName(kind: 'live' | 'standing'): string {
    // Unlike a capacity's name, a family's cannot hold a dot.
    return `ecs-hpc-${this.capacityName.replaceAll('.', '_')}-${kind}-${nameSuffix(this)}`;
  }

  /** Gives the instances the agent and all that it uses. */
  private install(spec: NodeSpec, asset: AgentAsset): void {
    checkedFor(this, () =>
      installAgent(this, this.group.userData, {
        spec,
        source: asset.s3ObjectUrl,
        sha256: asset.sha256,
        commands: this.setUpCommands,
      }),
    );

    const policy = instancePolicy(this, 'InstancePolicy', {
      cluster: this.cluster,
      spec,
      logGroupArn: this.logGroup.logGroupArn,
      agentArchiveArn: asset.bucket.arnForObjects(asset.s3ObjectKey),
    });
    this.group.role.attachInlinePolicy(policy);
    keepInstancePolicyWithinIamLimits(policy);
    const visit = (node: IConstruct) => {
      if (node === this) allowInstanceTags(policy, visibleUserData(this.group));
    };
    Aspects.of(this).add({ visit }, { priority: AspectPriority.MUTATING });
    dependOnRoutes(this.group);

    // The group passes them on to its instances.
    const onGroup = { includeResourceTypes: [autoscaling.CfnAutoScalingGroup.CFN_RESOURCE_TYPE_NAME] };
    Tags.of(this.group).add(TAGS.cluster, spec.cluster, onGroup);
    Tags.of(this.group).add(TAGS.capacity, spec.capacity, onGroup);

    // Only the group's own resource waits: its role, which may be its child, is what the policy attaches to.
    this.group.node.defaultChild?.node.addDependency(policy, this.placeholders);
  }

  /** Creates the documents, and the parameter by which the CLI finds them. */
  private publish(spec: NodeSpec, documents: DocumentNames): void {
    checkedFor(this, () => new Documents(this, 'Documents', documents, this.documentSettings));

    // `documents` is not last, as that would end the JSON in the double braces that Parameter Store reserves.
    const record = (): CapacityRecord => ({
      version: CAPACITY_RECORD_VERSION,
      capacity: spec.capacity,
      documents: { ...documents, ...this.poolDocuments },
      autoScalingGroup: this.group.autoScalingGroupName,
      logGroup: spec.logGroup,
      agentBuild: this.documentSettings.agent.build,
    });
    new ssm.CfnParameter(this, 'Record', {
      name: `${capacityRecordsPath(spec.cluster)}/${spec.capacity}`,
      description: `Tells the ecs-hpc CLI about the capacity ${spec.capacity}`,
      type: 'String',
      value: Stack.of(this).toJsonString(Lazy.uncachedAny({ produce: record })),
    });
  }

  private publishPoolDocuments(): void {
    if (this.poolDocuments) return;
    this.poolDocuments = documentNames(this.capacityName, nameSuffix(this), POOL_VERBS);
    new Documents(this, 'PoolDocuments', this.poolDocuments, this.documentSettings);
    this.operatorGrants.addDocuments(this.poolDocuments);
  }
}
