import type { Account } from '../../aws/account';
import { readRecords } from '../../aws/capacity-records';
import { findInstances } from '../../aws/container-instances';
import { assembleFleet, type Fleet } from './targets';

export async function findFleet(account: Account): Promise<Fleet> {
  // ECS is asked first, since only it can tell a wrong cluster from one with no capacities.
  const instances = await findInstances(account);
  return assembleFleet(account.selection, await readRecords(account), instances);
}
