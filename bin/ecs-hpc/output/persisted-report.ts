import { amountsOf, describeEntry, type PersistedEntry } from '../../../lib/model/persisted';
import { type Figures, toFigures } from '../../../lib/model/protocol';
import { formatTime } from '../../../lib/model/quantities';
import type { Report } from './report';

/** What a capacity has under one name. Users' scripts read it. */
export interface PersistedSummary {
  /** Such as `reservation` or `pool`. */
  readonly kind: string;
  readonly name: string;
  readonly issuedAt: string;
  /** These two are absent once it has ended. */
  readonly wanted?: Figures;
  readonly description?: string;
}

export function summaryOf(entry: PersistedEntry): PersistedSummary {
  const { kind, name, issuedAt, holding } = entry;
  return {
    kind: kind.noun,
    name,
    issuedAt: formatTime(issuedAt),
    ...(holding && { wanted: toFigures(amountsOf(entry)), description: kind.describe(holding) }),
  };
}

/** A change's report on the running instances, with what it means for later ones. */
export function persistedReport(report: Report, entry: PersistedEntry, dryRun: boolean): Report {
  const { instances, message } = report.json as { instances: readonly unknown[]; message: string };
  const stored = `${dryRun ? 'After this' : 'For later instances'}, ${describeEntry(entry)}.`;
  const withNoInstances = `The capacity has no instances.${dryRun ? ' This was a dry run: nothing was changed.' : ''}`;
  const [summary, text] = instances.length > 0 ? [message, report.text] : [withNoInstances, withNoInstances];
  return {
    ...report,
    json: { ...report.json, message: `${summary} ${stored}`, persisted: summaryOf(entry) },
    text: `${text}\n${stored}`,
  };
}
