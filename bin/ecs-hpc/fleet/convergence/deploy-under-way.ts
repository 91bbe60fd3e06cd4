import { parseShipment, REVISION_PARAMETER } from '../../../../lib/model/association';
import type { CapacityRecord } from '../../../../lib/model/capacity-record';
import type { Account } from '../../aws/account';
import { readAssociation } from '../../aws/associations';
import type { Fleet } from '../select/targets';

/**
 * The fleet as held against a deploy that has yet to finish. CloudFormation writes a capacity's record only after it
 * has waited for the nodes, which can take hours, and until then the association has the newer word.
 *
 * It is for looking only. `retire --outdated` keeps to the record, since the group still launches the old settings.
 */
export async function withDeployUnderWay(account: Account, fleet: Fleet): Promise<Fleet> {
  const records = await Promise.all(fleet.records.map((record) => newestOf(account, record)));
  const targets = fleet.targets.map((target) => {
    const record = records[fleet.records.indexOf(target.record)] ?? target.record;
    return record === target.record ? target : { ...target, record, isDeploying: true };
  });
  return { ...fleet, records, targets };
}

async function newestOf(account: Account, record: CapacityRecord): Promise<CapacityRecord> {
  // The record is right between deploys, and `doctor` says why the association cannot be read.
  const association = await readAssociation(account, record).catch(() => undefined);
  const sent = parseShipment(association?.Parameters?.[REVISION_PARAMETER]?.[0] ?? '');
  const isNewer = sent && (sent.revision !== record.revision || sent.agentBuild !== record.agentBuild);
  return isNewer ? { ...record, ...sent } : record;
}
