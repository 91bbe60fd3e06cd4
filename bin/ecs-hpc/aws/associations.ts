import { type AssociationDescription, DescribeAssociationCommand } from '@aws-sdk/client-ssm';
import type { CapacityRecord } from '../../../lib/model/capacity-record';
import type { Account } from './account';

/** Nothing where the record names no association, or it is gone. */
export async function readAssociation(
  account: Account,
  { association: AssociationId }: CapacityRecord,
): Promise<AssociationDescription | undefined> {
  if (AssociationId === undefined) return undefined;
  const reply = await account.call('ssm:DescribeAssociation', () =>
    account.ssm.send(new DescribeAssociationCommand({ AssociationId })).catch((error) => {
      if (error?.name === 'AssociationDoesNotExist') return undefined;
      throw error;
    }),
  );
  return reply?.AssociationDescription;
}
