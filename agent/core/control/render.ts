import { omissionSentences } from '../../../lib/model/catalog';
import type { NodeStatus, Reply } from '../../../lib/model/features';
import { unmetSentences } from '../../../lib/model/features/cpu/status';
import { gpuSummary } from '../../../lib/model/features/gpu/status';
import { partitionSentences } from '../../../lib/model/features/partitions/status';
import { describePool } from '../../../lib/model/features/pools/status';
import { type ReservationStatus, toAmounts } from '../../../lib/model/protocol';
import { formatAmounts, formatDuration } from '../../../lib/model/quantities';

/** A reply for a person at the node's own terminal. */
export function renderReply({ message, status }: Reply): string {
  return [message, ...(status ? statusLines(status) : [])].join('\n');
}

function statusLines(status: NodeStatus): string[] {
  const { observedAgeMs, retirement } = status;
  return [
    observedAgeMs === undefined
      ? 'not registered with ECS yet'
      : `observed ${formatDuration(observedAgeMs)} ago; tasks: ${status.tasks}`,
    ...(status.gpu ? [`GPUs: ${gpuSummary(status.gpu)}`] : []),
    ...status.reservations.map(reservationLine),
    ...(status.pools ?? []).map(
      (pool) =>
        `  pool ${pool.name}: ${describePool(pool)}${pool.failure ? `; its last change failed: ${pool.failure}` : ''}`,
    ),
    ...partitionSentences(status.partition),
    ...(status.keptBusy ? ['live reservations keep this instance from being scaled in'] : []),
    ...(retirement ? [`retiring by ${retirement.deadline}: ${retirement.reason}`] : []),
    ...(status.cpus ? unmetSentences(status.cpus) : []).map((sentence) => `unmet: ${sentence}`),
    ...status.problems.map((problem) => `problem: ${problem.message}`),
    ...(status.gpu?.warnings ?? []).map((warning) => `warning: ${warning.message}`),
    ...omissionSentences(status),
  ];
}

function reservationLine({ name, kind, state, held, wanted, expiresAt, untilIdle, detail }: ReservationStatus): string {
  const [have, want] = [held, wanted].map(toAmounts).map(formatAmounts);
  const lease = untilIdle ? 'until idle' : expiresAt && `until ${expiresAt}`;
  return `  ${name} (${kind}): ${[state, have === want ? have : `${have} of ${want}`, lease, detail].filter(Boolean).join(', ')}`;
}
