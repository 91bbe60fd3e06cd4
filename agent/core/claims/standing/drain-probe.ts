import { placeholderKind } from '../../../../lib/model/placeholders';
import type { Problem } from '../../../../lib/model/protocol';
import { Retrier } from '../../../platform/retrier';
import type { NodeContext, Observation } from '../../node/ports';

const FIRST_PAUSE_MS = 60_000;
const LONGEST_PAUSE_MS = 30 * 60_000;

/** Asks ECS whether the instance is draining: at once, a minute later, and ever more rarely while it is. */
export class DrainProbe {
  /** By the last answer. */
  isDraining = false;
  /** How many times in a row ECS has answered that the instance is active. */
  activeAnswers = 0;
  private readonly asking: Retrier;
  private nextAskAt = 0;
  private pauseMs = FIRST_PAUSE_MS;
  private tasks = new Set<string>();

  constructor(private readonly context: NodeContext) {
    this.asking = new Retrier(context, 'look for DRAINING');
  }

  get problems(): Problem[] {
    return this.asking.problems;
  }

  reset(): void {
    this.isDraining = false;
    this.activeAnswers = 0;
    this.hurry();
    this.asking.reset();
  }

  async askIfDue({ containerInstance, tasks, at }: Observation): Promise<void> {
    const { spec, ecs } = this.context;
    const work = tasks.filter(({ family }) => !placeholderKind(spec.placeholder, family)).map(({ arn }) => arn);
    // A draining instance is given no task.
    if (this.isDraining && work.some((arn) => !this.tasks.has(arn))) this.hurry();
    this.tasks = new Set(work);
    if (at < this.nextAskAt) return;
    await this.asking.attempt(async () => {
      const { activeAnswers } = this;
      // A call that fails ends the row.
      this.activeAnswers = 0;
      this.isDraining = await ecs.isDraining(containerInstance);
      if (!this.isDraining) this.activeAnswers = activeAnswers + 1;
      this.nextAskAt = at + (this.isDraining ? this.pauseMs : FIRST_PAUSE_MS);
      this.pauseMs = Math.min(2 * this.pauseMs, LONGEST_PAUSE_MS);
    });
  }

  private hurry(): void {
    this.nextAskAt = 0;
    this.pauseMs = FIRST_PAUSE_MS;
  }
}
