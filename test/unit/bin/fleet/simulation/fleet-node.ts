import type { Reply } from '../../../../../lib/model/features';
import { sum } from '../../../../../lib/model/quantities';
import { SimulatedNode } from '../../../agent/simulated-node';
import { id } from '../../fixtures';
import type { Clock } from './clock';

const TICK_MS = 400;
const LONGEST_ANSWER_MS = 90_000;

/** A real reconciler with an ECS model of its own, which passes only while it has something to do. */
export class FleetNode extends SimulatedNode {
  readonly id: string;
  isOnline = true;
  private isAwake = false;
  private askers: (() => boolean)[] = [];

  constructor(
    number: number,
    private readonly clock: Clock,
    options = {},
  ) {
    super(options);
    this.id = id(number);
  }

  /** The memory that the scheduler counts for a reservation. */
  held(name: string): number {
    return sum(this.placeholders(name).map(({ needs }) => needs.memory));
  }

  describe() {
    const [described] = this.ecs.describeContainerInstances({
      cluster: this.spec.cluster,
      containerInstances: [this.arn],
    }).containerInstances;
    return { ...described, ec2InstanceId: this.id, containerInstanceArn: `arn:${this.id}` };
  }

  /** As the daemon answers: once the request has settled, or after a while. */
  answer(request): Promise<Reply> {
    this.time = this.clock.now;
    const submission = this.submit(request);
    if (submission.isFinal) return Promise.resolve(submission.reply());
    const giveUpAt = this.clock.now + LONGEST_ANSWER_MS;
    return new Promise((resolve) => {
      this.askers.push(() => {
        const isDue = submission.isSettled() || this.clock.now > giveUpAt;
        if (isDue) resolve(submission.reply());
        return isDue;
      });
      if (!this.isAwake) this.work();
    });
  }

  private async work(): Promise<void> {
    this.isAwake = true;
    for (let isBusy = true; isBusy; ) {
      this.time = this.clock.now;
      // Containers start one by one, so that the agent sees each amount on the way.
      for (const transition of this.ecs.transitions()) if (this.clock.random() < 0.6) this.ecs.step(transition);
      const changed = await this.agent.pass();
      this.askers = this.askers.filter((isAnswered) => !isAnswered());
      const isRetrying = Boolean(this.agent.live.error ?? this.agent.attributes.error);
      isBusy = changed || isRetrying || this.askers.length + this.ecs.transitions().length > 0;
      if (isBusy) await this.clock.sleep(TICK_MS);
    }
    this.calls.length = 0;
    this.isAwake = false;
  }
}
