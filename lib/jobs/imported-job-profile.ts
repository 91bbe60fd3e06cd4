import type * as ec2 from 'aws-cdk-lib/aws-ec2';
import type * as ecs from 'aws-cdk-lib/aws-ecs';
import type * as iam from 'aws-cdk-lib/aws-iam';
import * as sfn from 'aws-cdk-lib/aws-stepfunctions';
import { Stack, Token } from 'aws-cdk-lib/core';
import { Construct } from 'constructs';
import { checkName } from '../model/names';
import { InputError, quote } from '../model/quantities';
import { grantAll } from '../node/iam/operator-grants';
import { arnIn, type Permission } from '../node/iam/permissions';
import { checkedFor, warn } from '../private/validation';
import type { IJobProfile, JobProfileAttributes } from './job-profile-interface';
import { toRunByName, toStart } from './permissions';
import type { IJobQueue } from './queue/job-queue-interface';
import { type LoggedJob, toOperateQueue, toReadQueue } from './queue/permissions';
import { runInput } from './queue/run-input';

export class ImportedJobProfile extends Construct implements IJobProfile {
  public readonly jobName: string;
  public readonly cluster: ecs.ICluster;
  public readonly taskDefinitionArn: string;
  public readonly capacityProviderStrategies: ecs.CapacityProviderStrategy[];
  public readonly subnetIds: string[];
  public readonly securityGroups: ec2.ISecurityGroup[];
  public readonly grantPrincipal: iam.IPrincipal;
  public readonly queue?: IJobQueue;

  private readonly job: LoggedJob;
  private readonly queueName?: string;

  constructor(scope: Construct, id: string, attrs: JobProfileAttributes) {
    super(scope, id);
    checkedFor(this, () => checkAttributes(attrs));
    const { jobName, cluster, family, taskRole, executionRole, logGroup, logEncryptionKey: logKey } = attrs;
    this.jobName = jobName;
    this.cluster = cluster;
    this.taskDefinitionArn = arnIn(this, 'ecs', `task-definition/${family}`);
    this.capacityProviderStrategies = [{ capacityProvider: attrs.capacityProviderName, weight: 1 }];
    this.subnetIds = attrs.subnetIds ?? [];
    this.securityGroups = attrs.securityGroups ?? [];
    this.grantPrincipal = taskRole;
    const taskDefinition = { family, taskRole, executionRole, stack: Stack.of(this) };
    this.job = { jobName, cluster, taskDefinition, logGroup, logKey };
    this.queueName = attrs.stateMachineName;
    if (this.queueName !== undefined) this.queue = this.importQueue(this.queueName);
  }

  public grantRun(grantee: iam.IGrantable): iam.Grant {
    const { job, queueName } = this;
    return grantAll(grantee, [
      ...this.toStart(),
      ...toRunByName(job),
      ...(queueName ? toOperateQueue(job, queueName) : []),
    ]);
  }

  public grantRunTask(grantee: iam.IGrantable): iam.Grant {
    return grantAll(grantee, this.toStart());
  }

  /** A rule whose role may not pass the execution role fails at each event, and only CloudTrail says why. */
  private toStart(): Permission[] {
    if (!this.job.taskDefinition.executionRole) {
      warn(
        this,
        'jobWithoutExecutionRole',
        'executionRole is not given, and a grantee cannot start a job that has one, as a profile with the default logging does; give it or, if the job has none, acknowledge this warning',
      );
    }
    return toStart(this.job);
  }

  /** The capacity's size is unknown here, so it is the queue that refuses too many nodes, when the run starts. */
  private importQueue(name: string): IJobQueue {
    return {
      stateMachine: sfn.StateMachine.fromStateMachineName(this, 'StateMachine', name),
      inputFor: (options = {}) => ({ ...checkedFor(this, () => runInput(options)) }),
      grantRead: (grantee) => grantAll(grantee, [...toRunByName(this.job), ...toReadQueue(this.job, name)]),
    };
  }
}

function checkAttributes(attrs: JobProfileAttributes): void {
  const { jobName, family, stateMachineName, subnetIds = [], securityGroups = [] } = attrs;
  if (!Token.isUnresolved(jobName)) checkName('jobName', jobName);
  // These go into policies, where an ARN or a revision would match nothing, and a wildcard too much.
  for (const [prop, name] of Object.entries({ family, stateMachineName })) {
    if (name === undefined || Token.isUnresolved(name) || /^[\w-]+$/.test(name)) continue;
    throw new InputError(`${prop} is ${quote(name)}; give the name alone, like score-1a2b3c4d`);
  }
  const [hasSubnets, hasGroups] = [subnetIds.length > 0, securityGroups.length > 0];
  if (hasSubnets !== hasGroups) {
    throw new InputError(
      'only one of subnetIds and securityGroups is given; a task in the AWS_VPC network mode needs both',
    );
  }
}
