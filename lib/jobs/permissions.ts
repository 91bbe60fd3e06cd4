import type * as ecs from 'aws-cdk-lib/aws-ecs';
import type { IConstruct } from 'constructs';
import { jobRecordsPath } from '../model/job-record';
import { arnIn, type Permission, withinCluster } from '../node/iam/permissions';

/** What these permissions need to know of a `JobProfile`. */
interface Job extends IConstruct {
  readonly jobName: string;
  readonly cluster: ecs.ICluster;
  readonly taskDefinition: ecs.TaskDefinition;
}

/** What `RunTask` needs for this job, in this cluster. */
export function toStart(job: Job): Permission[] {
  const { family, taskRole, executionRole } = job.taskDefinition;
  return [
    {
      actions: ['ecs:RunTask'],
      resources: [arnIn(job, 'ecs', `task-definition/${family}:*`)],
      conditions: { ArnEquals: { 'ecs:cluster': job.cluster.clusterArn } },
      wildcardReason: "Any revision of this job. Exported to a grantee's stack, one revision could never be replaced.",
    },
    {
      actions: ['iam:PassRole'],
      resources: [taskRole, executionRole].flatMap((role) => role?.roleArn ?? []),
      conditions: { StringEquals: { 'iam:PassedToService': 'ecs-tasks.amazonaws.com' } },
    },
    {
      actions: ['ecs:TagResource'],
      resources: [arnIn(job, 'ecs', 'task/*')],
      conditions: { StringEquals: { 'ecs:CreateAction': 'RunTask' } },
      wildcardReason: 'A task is named at run time. A condition limits this to the tasks being started.',
    },
  ];
}

/** The other calls of `ecs-hpc run`: to find the job, to follow it, and to say why it waits. */
export function toRunByName(job: Job): Permission[] {
  const { cluster } = job;
  const records = arnIn(job, 'ssm', `parameter${jobRecordsPath(cluster.clusterName)}`);
  return [
    { actions: ['ssm:GetParameter'], resources: [`${records}/${job.jobName}`] },
    { actions: ['ssm:GetParametersByPath'], resources: [records] },
    withinCluster(cluster, job, 'task', ['ecs:DescribeTasks']),
    { actions: ['ecs:ListContainerInstances'], resources: [cluster.clusterArn] },
    withinCluster(cluster, job, 'container-instance', ['ecs:DescribeContainerInstances']),
  ];
}
