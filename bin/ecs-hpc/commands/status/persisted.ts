import { claimOf, readPersisted } from '../../../../lib/model/persisted';
import type { Account } from '../../aws/account';
import { persistedFolder } from '../../aws/persisted-folder';
import type { Fleet } from '../../fleet/select/targets';
import { asFailure } from '../../output/failure';
import { type PersistedSummary, summaryOf } from '../../output/persisted-report';
import { paint, type Style, table } from '../../output/style';

/** A capacity's part of the JSON of `status`. */
export interface PersistedStatus {
  /** What later instances get. Absent if Parameter Store could not be read. */
  readonly changes?: readonly (PersistedSummary & { readonly inStack?: boolean })[];
  readonly warnings: readonly string[];
}

/** By capacity. One whose stack cannot persist changes is left out. A failure costs no other part of the status. */
export async function readPersistedStatus(account: Account, fleet: Fleet): Promise<Map<string, PersistedStatus>> {
  const read = async (path: string, standingNames: readonly string[] = []): Promise<PersistedStatus> => {
    try {
      const { entries, unreadable } = readPersisted(await persistedFolder(account, path).list());
      return {
        changes: entries
          .filter(({ holding }) => holding)
          .map((entry) => ({ ...summaryOf(entry), inStack: standingNames.includes(claimOf(entry)) || undefined })),
        warnings: unreadable.map(({ key, cause }) => `${path}/${key} ${cause}`),
      };
    } catch (error) {
      return { warnings: [`cannot read the persisted changes: ${asFailure(error).message}`] };
    }
  };
  const records = account.selection.instanceIds
    ? [...new Set(fleet.targets.map(({ record }) => record))]
    : fleet.records;
  const reads = records.flatMap(({ capacity, persistedPath, standingNames }) =>
    persistedPath ? [read(persistedPath, standingNames).then((status) => [capacity, status] as const)] : [],
  );
  return new Map(await Promise.all(reads));
}

/** No block where nothing is persisted. */
export function persistedBlocks(byCapacity: ReadonlyMap<string, PersistedStatus>, style: Style): string[] {
  const rows = [...byCapacity].flatMap(([capacity, { changes = [] }]) =>
    changes.map(({ kind, name, description = '', issuedAt, inStack }) => [
      capacity,
      `${kind} ${name}`,
      inStack ? `${description}; ignored, since the stack has this name` : description,
      issuedAt,
    ]),
  );
  const warnings = [...byCapacity].flatMap(([capacity, status]) =>
    status.warnings.map((warning) => paint({ text: `Capacity ${capacity}: ${warning}`, tint: 'yellow' }, style)),
  );
  return [...(rows.length > 0 ? [table(['CAPACITY', 'PERSISTED', 'AS', 'ISSUED'], rows, style)] : []), ...warnings];
}
