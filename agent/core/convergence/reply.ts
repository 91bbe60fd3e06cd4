import type { ConvergenceStatus } from '../../../lib/model/convergence';
import type { CoreReply } from '../../../lib/model/protocol';

export const isWorking = ({ lacks }: ConvergenceStatus) => lacks.some(({ kind }) => kind === 'working');

/**
 * Only a refusal fails an association, which stops the spec from spreading and rolls the stack back.
 * So it is kept for what would fail on every node. Tasks in the way, or an old image, are no fault of the spec's.
 */
export function applyReply(convergence: ConvergenceStatus): CoreReply {
  const { state, lacks } = convergence;
  const failures = lacks.filter(({ kind }) => kind === 'failed');
  const reasons = (failures.length > 0 ? failures : lacks).map(({ message }) => message).join('; ');
  if (failures.length > 0) return { outcome: 'refused', message: reasons, convergence };
  return {
    outcome: lacks.every(({ kind }) => kind === 'fixed') ? 'done' : 'waiting',
    message: `the node is ${state}${reasons && `: ${reasons}`}`,
    convergence,
  };
}
