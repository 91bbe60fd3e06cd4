import { EXIT_CODES } from '../../../../lib/model/protocol';
import type { Report } from '../../output/report';
import { type Style, type Tint, table } from '../../output/style';
import { count } from '../../output/words';
import type { Finding, Verdict } from './finding';

const TINTS: Record<Verdict, Tint> = { ok: 'green', warning: 'yellow', failed: 'red', unknown: 'dim' };

export type CapacityFinding = Finding & { readonly capacity?: string };

export function doctorReport(
  cluster: string,
  checks: readonly CapacityFinding[],
  probed: boolean,
  style: Style,
): Report {
  const tally = Object.keys(TINTS).flatMap((verdict) => {
    const { length } = checks.filter((finding) => finding.verdict === verdict);
    return length > 0 ? [`${length} ${verdict}`] : [];
  });
  const hint = probed ? '' : ' Nothing was changed. To test how ECS counts a reservation, add --probe.';
  const message = `${count(checks.length, 'finding')}: ${tally.join(', ')}.${hint}`;
  const hasFailed = checks.some(({ verdict }) => verdict === 'failed');
  const rows = checks.map((it) => [
    it.capacity ?? '-',
    it.check,
    { text: it.verdict, tint: TINTS[it.verdict] },
    it.message,
  ]);
  return {
    exitCode: hasFailed ? EXIT_CODES.refused : EXIT_CODES.done,
    json: { outcome: hasFailed ? 'failed' : 'done', message, command: 'doctor', cluster, checks },
    text: `${table(['CAPACITY', 'CHECK', 'RESULT', 'DETAIL'], rows, style)}\n\n${message}`,
  };
}
