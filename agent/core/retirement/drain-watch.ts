import type { Problem } from '../../../lib/model/protocol';
import { Retrier } from '../../platform/retrier';
import { ended, isLive, mapLive } from '../claims/claims';
import type { NodeContext, Observation } from '../node/ports';

/** 5,000 nodes share 20 reads a second with everything else in the account. */
const CHECK_EVERY_MS = 30 * 60_000;
const ASK_METADATA_EVERY_MS = 10_000;
/** The first look on an idle node waits, so that the reservation's reply does not wait for it. */
const AFTER_RESERVING_MS = 1000;

/**
 * Lets go of live reservations on an instance that something else is draining: a scale-in, a Spot
 * interruption or an operator. ECS does not stop standalone tasks, so placeholders would hold up the drain.
 */
export class DrainWatch {
  private readonly looking: Retrier;
  private nextCheckAt?: number;
  private nextAsk = 0;

  constructor(private readonly context: NodeContext) {
    this.looking = new Retrier(context, 'look for DRAINING');
  }

  get problems(): Problem[] {
    return this.looking.problems;
  }

  async reconcile({ containerInstance, at }: Observation, busy: boolean): Promise<void> {
    const { store, ecs, log } = this.context;
    if (busy || store.state.retirement || !store.state.intents.some(isLive)) {
      this.nextCheckAt = busy ? 0 : undefined;
      return this.looking.reset();
    }
    if (this.nextCheckAt === undefined) this.nextCheckAt = this.nextAsk = at + AFTER_RESERVING_MS;
    if (at < this.nextCheckAt && !(await this.isLeaving(at))) return;
    await this.looking.attempt(async () => {
      const draining = await ecs.isDraining(containerInstance);
      this.nextCheckAt = at + CHECK_EVERY_MS;
      if (!draining) return;
      store.remember(mapLive(store.state, (claim) => ended(claim, 'draining')));
      log.info('the instance is draining and has no tasks: letting go of live reservations');
    });
  }

  private async isLeaving(now: number): Promise<boolean> {
    if (now < this.nextAsk) return false;
    this.nextAsk = now + ASK_METADATA_EVERY_MS;
    // Only a hint that saves up to half an hour, so an error is as good as a no.
    return this.context.instance.isLeaving().catch(() => false);
  }
}
