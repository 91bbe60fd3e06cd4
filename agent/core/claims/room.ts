import { RESOURCES } from '../../../lib/model/quantities';
import { Backoff } from '../../platform/retrier';
import type { NodeContext, Observation, SliceLabel } from '../node/ports';
import { isEnding, type TooBig } from './slices';

/**
 * What ECS's refusals say about free room. Asking ECS would cost a read and might be minutes stale,
 * so the agent tries again when a task ends here, and otherwise ever more rarely.
 */
export class Room {
  tooBig: TooBig = {};
  private readonly recheck: Backoff;
  private occupants: readonly string[] = [];

  constructor(context: NodeContext) {
    this.recheck = new Backoff(context, 1000, 5 * 60_000);
  }

  refused({ resource, size }: SliceLabel): void {
    this.tooBig = { ...this.tooBig, [resource]: Math.min(size, this.tooBig[resource] ?? size) };
    if (this.recheck.isOver) this.recheck.extend();
  }

  /** A size that was refused fits now, so room has come free unseen, and perhaps more than that. */
  accepted({ resource, size }: SliceLabel): void {
    if (this.tooBig[resource] === size + 1) this.mayHaveGrown();
  }

  mayHaveGrown(): void {
    this.tooBig = {};
    this.recheck.reset();
  }

  observe({ tasks }: Observation): void {
    const present = new Set(tasks.filter((task) => !isEnding(task)).map(({ arn }) => arn));
    if (this.occupants.some((arn) => !present.has(arn))) this.mayHaveGrown();
    this.occupants = [...present];
  }

  /** ECS may hear of a task's end later than the node does. This lets the smallest refused size be tried again. */
  doubtIfDue(): void {
    if (!this.recheck.isOver) return;
    for (const resource of RESOURCES) {
      const size = this.tooBig[resource];
      if (size !== undefined) this.tooBig = { ...this.tooBig, [resource]: size + 1 };
    }
  }
}
