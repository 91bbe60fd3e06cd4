import type { Parameter } from '@aws-sdk/client-ssm';
import * as z from 'zod';
import {
  CAPACITY_RECORD_VERSION,
  type CapacityRecord,
  capacityRecordsPath,
  type DocumentNames,
} from '../../../lib/model/capacity-record';
import { schemaFor } from '../../../lib/model/schema-for';
import { FIRST_VERBS } from '../../../lib/model/verbs/core';
import { Failure } from '../output/failure';
import type { Account } from './account';
import { parseRecord, whyUnreadable } from './json';
import { findParameter, listParameters } from './parameter-store';

/** Only the first verbs' documents are required. The others, known or not, pass through. */
const documents: z.ZodType<DocumentNames> = z.looseRecord(z.enum(FIRST_VERBS.map(({ name }) => name)), z.string());

/** The stack may be newer than this program, so unknown fields are kept. */
const capacityRecord = schemaFor<CapacityRecord>()(
  z.looseObject({
    version: z.literal(CAPACITY_RECORD_VERSION),
    capacity: z.string(),
    autoScalingGroup: z.string(),
    logGroup: z.string(),
    agentBuild: z.string(),
    documents,
    revision: z.string().optional(),
    association: z.string().optional(),
    persistedPath: z.string().optional(),
    standingNames: z.array(z.string()).optional(),
  }),
);

export function parseCapacityRecord(text: string): CapacityRecord | undefined {
  return parseRecord(capacityRecord, text);
}

function recordIn({ Name, Value = '' }: Parameter): CapacityRecord {
  const record = parseCapacityRecord(Value);
  if (record) return record;
  throw new Failure(
    'unreadable-capacity',
    `parameter ${Name} ${whyUnreadable('capacity', Value, CAPACITY_RECORD_VERSION)}`,
  );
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
