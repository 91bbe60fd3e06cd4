import { isDeepStrictEqual } from 'node:util';
import { STANDING_CLAIM } from '../../../../agent/core/claims/credit';
import { totalOf } from '../../../../lib/model/quantities';
import { fixedAttributes, standingHolders } from '../../../../lib/model/spec';
import { SimulatedNode } from '../simulated-node';

/** A node whose DAEMON service is constrained and updated as the stack's is. */
export class DeployedNode extends SimulatedNode {
  private daemonSize;

  constructor(options = {}) {
    super(options);
    this.daemonSize = standingHolders(this.launched.reservations).daemon;
    if (this.daemonSize) this.putDaemonService(this.launched.reservations);
  }

  /** The second half of a deploy. `apply` is the first. */
  updateDaemonService(reservations): void {
    const { daemon } = standingHolders(reservations);
    if (isDeepStrictEqual(daemon, this.daemonSize)) return;
    this.daemonSize = daemon;
    if (!daemon) return void this.ecs.deleteService('hpc', 'standing');
    const container = { name: 'standing', image: 'standing', memoryReservation: daemon.memory, cpu: daemon.cpu };
    this.ecs.registerTaskDefinition({ family: 'standing', containerDefinitions: [container] });
    this.putDaemonService(reservations);
  }

  async deploy(reservations): Promise<void> {
    this.apply({ reservations });
    await this.run(10_000);
    this.updateDaemonService(reservations);
    await this.run(10_000);
  }

  get daemonTasks() {
    return this.ecs.tasksOn(this.arn).filter((task) => task.family === 'standing' && task.desiredStatus === 'RUNNING');
  }

  get standingSlices() {
    return this.placeholders(STANDING_CLAIM);
  }

  /** The scheduler's truth: all that it keeps from tasks for standing reservations. */
  get standingRoom() {
    const running = [...this.daemonTasks, ...this.standingSlices].filter(({ lastStatus }) => lastStatus === 'RUNNING');
    const { setting } = standingHolders(this.launched.reservations);
    return totalOf([{ memory: setting, cpu: 0 }, ...running.map(({ needs }) => needs)]);
  }

  get lacks(): string[] {
    return this.agent.convergence.lacks.map(({ kind, code }) => `${kind} ${code}`);
  }

  private putDaemonService(reservations): void {
    const placementConstraints = Object.entries(fixedAttributes({ ...this.launched, reservations })).map(
      ([name, value]) => ({ type: 'memberOf', expression: `attribute:${name} == ${value}` }),
    );
    const service = { serviceName: 'standing', taskDefinition: 'standing', schedulingStrategy: 'DAEMON' };
    this.ecs.putService({ cluster: 'hpc', ...service, placementConstraints } as never);
  }
}
