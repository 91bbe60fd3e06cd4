import type { Task } from '../ecs/state';
import { Groups, isCounted, type Member, type ScalingGroup } from './groups';
import {
  DEFAULT_WARMUP_SECONDS,
  type Load,
  POINTS_FOR_SCALE_IN,
  reservationOf,
  scaleInStep,
  shortfallOf,
  sizeOnTarget,
} from './policy';

export const MINUTE_MS = 60_000;

/** Groups under ECS's managed scaling. It has no timers: nothing moves but in `tick`. */
export class ScalingModel<Group extends ScalingGroup = ScalingGroup> extends Groups<Group> {
  /** A task waits in PROVISIONING for 10 to 30 minutes (AWS, as quoted in containers-roadmap 2381). */
  taskWaitMs = 10 * MINUTE_MS;

  private nextPointAt = this.now() + MINUTE_MS;
  /** By group: the metric's last point, and how many in a row were below the target. */
  private readonly metrics = new Map<string, { reservation: number; lowPoints: number }>();
  /** On this model's clock, which may run faster than ECS's. */
  private readonly firstSeen = new WeakMap<Task, number>();

  /** Does all that is due, with one point of the metric for each minute that has ended. Call it as often as you like. */
  tick(): void {
    const now = this.now();
    this.ecs.schedule();
    for (; this.nextPointAt <= now; this.nextPointAt += MINUTE_MS) {
      if (!this.isOn) continue;
      for (const group of this.groups.values()) this.takePoint(group, this.nextPointAt);
      this.act(this.nextPointAt);
    }
    this.act(now);
  }

  /** The last point of `CapacityProviderReservation`. */
  reservationOf(groupName: string): number | undefined {
    return this.metrics.get(groupName)?.reservation;
  }

  private act(time: number): void {
    if (this.isOn) this.endLongWaits(time);
    for (const group of this.groups.values()) {
      this.manageProtection(group);
      this.reconcile(group, time);
    }
  }

  private endLongWaits(time: number): void {
    for (const task of this.ecs.waitingTasks()) {
      if (!this.firstSeen.has(task)) this.firstSeen.set(task, time);
      if (task.lastStatus === 'PROVISIONING' && time - this.firstSeen.get(task) >= this.taskWaitMs)
        this.ecs.giveUpOn(task);
    }
  }

  private takePoint(group: Group, time: number): void {
    const { name: provider, managedScaling: settings } = this.providerOf(group.name) ?? {};
    if (settings?.status !== 'ENABLED') {
      this.metrics.delete(group.name);
      return;
    }
    const { targetCapacity = 100, instanceWarmupPeriod = DEFAULT_WARMUP_SECONDS } = settings;
    const members = this.membersOf(group.name).filter(isCounted);
    const load = this.loadOf(group, provider, members);
    const reservation = reservationOf(load, settings);
    const lowPoints = reservation < targetCapacity ? (this.metrics.get(group.name)?.lowPoints ?? 0) + 1 : 0;
    this.metrics.set(group.name, { reservation, lowPoints });

    const [desired, onTarget] = [this.desiredCapacity(group.name), sizeOnTarget(load, settings)];
    const isWarm = members.every(({ launchedAt }) => time - launchedAt >= instanceWarmupPeriod * 1000);
    if (reservation > targetCapacity && isWarm && onTarget > desired) this.setDesired(group, onTarget);
    if (lowPoints >= POINTS_FOR_SCALE_IN && onTarget < desired) {
      this.setDesired(group, Math.max(onTarget, desired - scaleInStep(load.running)));
    }
  }

  private loadOf(group: Group, provider: string, members: Member[]): Load {
    const waiting = this.ecs.waitingTasks().filter(({ capacityProvider }) => capacityProvider === provider);
    const registered = members.flatMap(({ id }) => this.ecs.instanceOf(id) ?? []);
    // Scale-out stops for a constraint that is "not compatible with the sampled instances". Here the sample is all of them.
    const placeable = waiting.filter(
      (task) => registered.length === 0 || registered.some((instance) => this.ecs.meetsConstraints(instance, task)),
    );
    return {
      running: members.length,
      busy: members.filter((member) => this.isBusy(member)).length,
      waiting: waiting.length,
      shortfall: placeable.length > 0 ? shortfallOf(placeable, this.launcher.sizesOf(group)) : 0,
    };
  }

  /** ECS protects an instance before it places a task there, and lifts that from empty ones once the alarm has fired. */
  private manageProtection({ name }: Group): void {
    const { managedScaling, managedTerminationProtection } = this.providerOf(name) ?? {};
    if (!this.isOn || managedScaling?.status !== 'ENABLED' || managedTerminationProtection !== 'ENABLED') return;
    const isScalingIn = this.metrics.get(name)?.lowPoints >= POINTS_FOR_SCALE_IN;
    for (const member of this.membersOf(name)) {
      if ((isScalingIn || !member.isProtected) && this.ecs.instanceOf(member.id))
        member.isProtected = this.isBusy(member);
    }
  }
}
