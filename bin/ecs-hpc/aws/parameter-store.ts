import {
  GetParameterCommand,
  GetParametersByPathCommand,
  type Parameter,
  ParameterNotFound,
} from '@aws-sdk/client-ssm';
import { CAPACITY_RECORD_VERSION, type CapacityRecord, capacityRecordsPath } from '../../../lib/model/capacity-record';
import { asFailure, Failure } from '../output/failure';
import { parseCapacityRecord, whyUnreadable } from '../fleet/replies/schema';
import type { Account } from './account';

function recordIn({ Name, Value = '' }: Parameter): CapacityRecord {
  const record = parseCapacityRecord(Value);
  if (record) return record;
  throw new Failure(
    'unreadable-capacity',
    `parameter ${Name} ${whyUnreadable('capacity', Value, CAPACITY_RECORD_VERSION)}`,
  );
}

async function listParameters(account: Account, Path: string): Promise<Parameter[]> {
  const pages = await account.pages('ssm:GetParametersByPath', (NextToken) =>
    account.ssm.send(new GetParametersByPathCommand({ Path, NextToken })),
  );
  return pages.flatMap((page) => page.Parameters ?? []);
}

export async function getParameter(account: Account, Name: string): Promise<Parameter | undefined> {
  const reply = await account.call('ssm:GetParameter', () =>
    account.ssm.send(new GetParameterCommand({ Name })).catch((error) => {
      if (error instanceof ParameterNotFound) return undefined;
      throw error;
    }),
  );
  return reply?.Parameter;
}

/** @param unknown makes the failure for a name that `folder` lacks, from the names that it has */
export async function findParameter(
  account: Account,
  folder: string,
  name: string,
  unknown: (known: string[]) => Failure,
): Promise<Parameter> {
  const found = await getParameter(account, `${folder}/${name}`).catch(asFailure);
  if (found && !(found instanceof Failure)) return found;
  // A role that was granted one name is denied a mistyped one, rather than told that it is missing.
  if (found && found.code !== 'access-denied') throw found;

  const known = (await listParameters(account, folder)).map(({ Name = '' }) => Name.slice(folder.length + 1)).sort();
  throw found && known.includes(name) ? found : unknown(known);
}

/** The record of the selected capacity, or else of all the cluster's. */
export async function readRecords(account: Account): Promise<CapacityRecord[]> {
  const { cluster, capacity } = account.selection;
  const folder = capacityRecordsPath(cluster);
  if (capacity === undefined) return (await listParameters(account, folder)).map(recordIn);
  const parameter = await findParameter(account, folder, capacity, (known) => {
    const fix = known.length > 0 ? `use one of: ${known.join(', ')}` : 'it has none, so deploy an HpcCapacity first';
    return new Failure('unknown-capacity', `cluster "${cluster}" has no capacity "${capacity}"; ${fix}`);
  });
  return [recordIn(parameter)];
}
