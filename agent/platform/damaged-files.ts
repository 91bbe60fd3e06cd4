import type { Problem } from '../../lib/model/protocol';

/** Long enough for an alarm or an operator to see it. The log keeps it after that. */
export const REPORT_DAMAGE_MS = 60 * 60_000;
const MAX_REPORTS = 8;

/** The files that this process could not use. Each is a problem for an hour after it was last met. */
export class DamagedFiles {
  /** Is called once for each message. */
  onReport: (message: string) => void = (message) => console.error(message);
  private readonly reports = new Map<string, { readonly message: string; readonly until: number }>();

  /** @param message names the file, says what is wrong with it, and what was done about it */
  report(file: string, message: string, forMs = REPORT_DAMAGE_MS): void {
    const known = this.reports.get(file);
    if (!known && this.problems.length >= MAX_REPORTS) return;
    this.reports.set(file, { message, until: performance.now() + forMs });
    if (known?.message !== message) this.onReport(message);
  }

  /** For a file that was left in place, and has since been mended or removed. */
  withdraw(file: string): void {
    this.reports.delete(file);
  }

  get problems(): Problem[] {
    for (const [file, { until }] of this.reports) if (performance.now() > until) this.reports.delete(file);
    return [...this.reports.values()].map(({ message }) => ({ code: 'file-damaged', message }));
  }
}
