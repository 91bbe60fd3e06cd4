import type { AutoScalingGroupProvider } from '@aws-sdk/client-ecs';
import { EcsModel } from '../ecs/model';
import type { Service } from '../ecs/state';
import type { ScalingGroup } from './groups';
import { MINUTE_MS, ScalingModel } from './model';

export const cluster = 'main';
export const ON_PROVIDER = [{ capacityProvider: 'provider', weight: 1 }];
const SIZE = { memory: 1000, cpu: 1024, gpus: 0 };
const TICK_MS = 30_000;

interface Options extends AutoScalingGroupProvider {
  readonly group?: Partial<ScalingGroup>;
  readonly instances?: number;
}

/** For the models' own tests: a group of 1000 MiB instances that run no agent of ours, on simulated time. */
export class BareFleet {
  time = 0;
  /** From launch to registration. */
  bootMs = MINUTE_MS;
  readonly ecs = new EcsModel({ now: () => this.time });
  readonly launched: string[] = [];
  readonly warned: string[] = [];
  readonly terminated: string[] = [];
  readonly scaling = new ScalingModel({
    now: () => this.time,
    ecs: this.ecs,
    launcher: {
      launch: () => {
        const id = `i-${this.launched.length + 1}`;
        this.launched.push(id);
        this.booting.set(id, this.time);
        return id;
      },
      sizesOf: () => [SIZE],
      warn: (id) => this.warned.push(id),
      terminate: (id) => {
        this.terminated.push(id);
        this.booting.delete(id);
        this.scaling.noteGone(id);
      },
    },
  });
  private readonly booting = new Map<string, number>();

  /** The first `instances` have registered and are past their warm-up. */
  constructor({ group, instances = 0, managedScaling, ...provider }: Partial<Options> = {}) {
    const { ecs, scaling } = this;
    ecs.createCluster(cluster);
    ecs.putCapacityProvider('provider');
    ecs.providerSettings.set('provider', {
      autoScalingGroupArn: 'group',
      managedScaling: { status: 'ENABLED', ...managedScaling },
      managedTerminationProtection: 'ENABLED',
      ...provider,
    });
    this.define('job', 100);
    scaling.putGroup({ name: 'group', minSize: 0, maxSize: 5000, protectedFromScaleIn: true, ...group }, instances);
    scaling.tick();
    if (instances > 0) this.run(5);
  }

  get desired(): number {
    return this.scaling.desiredCapacity('group');
  }

  get members() {
    return this.scaling.membersOf('group');
  }

  get ids(): string[] {
    return this.members.map(({ id }) => id);
  }

  arnOf(instanceId: string): string {
    return this.ecs.instanceOf(instanceId).arn;
  }

  /** Registers a family's next revision. */
  define(family: string, memoryReservation: number): void {
    this.ecs.registerTaskDefinition({
      family,
      containerDefinitions: [{ name: 'main', image: family, memoryReservation }],
    });
  }

  run(minutes: number): void {
    for (const end = this.time + minutes * MINUTE_MS; this.time < end; ) {
      this.time += TICK_MS;
      for (const [ec2InstanceId, launchedAt] of this.booting) {
        if (this.time - launchedAt < this.bootMs) continue;
        this.booting.delete(ec2InstanceId);
        this.ecs.registerInstance({ cluster, ec2InstanceId, ...SIZE, capacityProvider: 'provider' });
      }
      this.ecs.settle();
      this.scaling.tick();
    }
  }

  /** Runs tasks through the capacity provider. */
  queue(count: number, memoryReservation = 1000, request = {}): string[] {
    const overrides = { containerOverrides: [{ name: 'main', memoryReservation }] };
    const input = { cluster, taskDefinition: 'job', capacityProviderStrategy: ON_PROVIDER, overrides, ...request };
    return Array.from({ length: count }, () => this.ecs.runTask(input).tasks[0].taskArn);
  }

  /** Starts a task on one instance, with no capacity provider. */
  startOn(instanceId: string): string {
    const containerInstances = [this.arnOf(instanceId)];
    return this.ecs.startTask({ cluster, containerInstances, taskDefinition: 'job' }).tasks[0].taskArn;
  }

  putService(serviceName: string, service: Partial<Service> = {}): void {
    this.ecs.putService({ cluster, serviceName, taskDefinition: serviceName, ...service });
  }
}
