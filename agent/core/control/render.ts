import { omissionSentences } from '../../../lib/model/catalog';
import { type CoreReply, type CoreStatus, type ReservationStatus, toAmounts } from '../../../lib/model/protocol';
import { formatAmounts, formatDuration } from '../../../lib/model/quantities';
import type { LocalModule, StatusLines } from '../modules/local-module';

/** A reply for a person at the node's own terminal. */
export function renderReply({ message, status }: CoreReply, modules: readonly LocalModule[]): string {
  return [message, ...(status ? statusLines(status, modules) : [])].join('\n');
}

function statusLines(status: CoreStatus, modules: readonly LocalModule[]): string[] {
  const ofModules = modules.map((module) => module.statusLines?.(status));
  const lines = (place: keyof StatusLines) => ofModules.flatMap((each) => each?.[place] ?? []);
  const { observedAgeMs, retirement, leaving } = status;
  return [
    observedAgeMs === undefined
      ? 'not registered with ECS yet'
      : `observed ${formatDuration(observedAgeMs)} ago; tasks: ${status.tasks}`,
    ...lines('summary'),
    ...status.reservations.map(reservationLine),
    ...lines('holdings'),
    ...(status.keptBusy ? ['its placeholders keep ECS from scaling this instance in'] : []),
    ...(retirement
      ? [`retiring${retirement.openEnded ? '' : ` by ${retirement.deadline}`}: ${retirement.reason}`]
      : []),
    ...(leaving && leaving.cause !== 'fault' ? [leaving.message] : []),
    ...(status.convergence?.lacks.map((lack) => `${status.convergence?.state}: ${lack.message}`) ?? []),
    ...lines('notes'),
    ...status.problems.map((problem) => `problem: ${problem.message}`),
    ...lines('warnings'),
    ...omissionSentences(status),
  ];
}

function reservationLine({ name, kind, state, held, wanted, expiresAt, untilIdle, detail }: ReservationStatus): string {
  const [have, want] = [held, wanted].map(toAmounts).map(formatAmounts);
  const lease = untilIdle ? 'until idle' : expiresAt && `until ${expiresAt}`;
  return `  ${name} (${kind}): ${[state, have === want ? have : `${have} of ${want}`, lease, detail].filter(Boolean).join(', ')}`;
}
