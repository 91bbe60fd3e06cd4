import { DescribeInstanceInformationCommand } from '@aws-sdk/client-ssm';
import type { Account } from '../../aws/account';
import { unknownToSsm } from '../../aws/explain-error';
import { Failure } from '../../output/failure';
import type { NonTarget, Target } from '../select/targets';

/** The most instances that one call of Systems Manager takes. */
export const INSTANCES_PER_CALL = 50;

function whyUnreachable(pingStatus: string | undefined): Failure {
  if (pingStatus === undefined) return unknownToSsm();
  return new Failure(
    'ssm-offline',
    `its SSM agent is not online (${pingStatus}); check that the instance and amazon-ssm-agent are running`,
  );
}

/** Which of up to `INSTANCES_PER_CALL` targets a command would not reach, and why. */
export async function findUnreachable(account: Account, targets: readonly Target[]): Promise<NonTarget[]> {
  const Filters = [{ Key: 'InstanceIds', Values: targets.map(({ instanceId }) => instanceId) }];
  const pages = await account.pages('ssm:DescribeInstanceInformation', (NextToken) =>
    account.ssm.send(new DescribeInstanceInformationCommand({ Filters, MaxResults: INSTANCES_PER_CALL, NextToken })),
  );
  const known = pages.flatMap((page) => page.InstanceInformationList ?? []);
  const pings = new Map(known.map(({ InstanceId, PingStatus }) => [InstanceId, PingStatus]));
  return targets
    .filter(({ instanceId }) => pings.get(instanceId) !== 'Online')
    .map((instance) => ({ instance, failure: whyUnreachable(pings.get(instance.instanceId)) }));
}
