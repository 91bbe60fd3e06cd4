import { MODULES } from '../../../../agent/modules';
import { Group } from '../../../../agent/platform/aws/group';
import { PLACEHOLDER_CONTAINER } from '../../../../lib/model/names';
import { fixedAttributes, standingHolders } from '../../../../lib/model/spec';
import { ApiError } from '../../../sandbox/api';
import { EcsModel } from '../../../sandbox/ecs/model';
import { ScalingModel } from '../../../sandbox/scaling/model';
import type { SimulatedFolder } from '../core/persisted/simulated-folder';
import { GIB, MINUTE, SimulatedNode } from '../simulated-node';
import { specWith } from '../spec';
import { callsOn } from './auto-scaling-calls';
import { seeded } from './seeded';

const GROUP = 'group';
export const SIZE = { memory: 100 * GIB, cpu: 16 * 1024 };

export type Member = SimulatedNode & {
  readonly id: string;
  /** What a module of the node reports. Tests change it. */
  readonly part: { suspicion?: string; keepsNode?: string; lacks?: object[] };
};

/**
 * One capacity: real nodes on one ECS model and one Auto Scaling model, on one simulated clock.
 * Unless asked for, there is no managed draining, so a node that terminates with a task kills it.
 */
export class Fleet {
  time = Date.parse('2027-01-01T00:00:00Z');
  /** From a launch until the node registers. */
  bootMs = 0;
  /** From a task's placement until its host hears of it. */
  deliveryMs = 0;
  readonly ecs = new EcsModel({ now: () => this.time });
  readonly scaling: ScalingModel;
  /** Those that are running, by instance id. */
  readonly members = new Map<string, Member>();
  readonly launched: string[] = [];
  readonly terminated: string[] = [];
  /** Jobs that ended because their instance did, or that its agent stopped. */
  readonly killed: string[] = [];
  /** Called after each node's pass. */
  afterPass = (_node: Member) => {};
  private readonly booting = new Map<string, { at: number; spec: object; booted?: object }>();
  private readonly folder?: SimulatedFolder;
  private readonly random: () => number;
  private readonly modules;
  private launchSpec: object;
  private version = 1;

  /** @param folder the capacity's persisted changes; with one, the first nodes come with the first tick */
  constructor({
    size = 1,
    min = 0,
    spec = {},
    seed = 1,
    staleReadsMs = 0,
    modules = MODULES,
    provider = {},
    folder = undefined as SimulatedFolder | undefined,
  } = {}) {
    this.folder = folder;
    this.launchSpec = { ...spec, ...(folder && { persistedPath: folder.path }) };
    this.modules = modules;
    this.random = seeded(seed);
    this.scaling = new ScalingModel({
      now: () => this.time,
      ecs: this.ecs,
      launcher: {
        launch: () => {
          const id = `i-${this.launched.length + 1}`;
          this.launched.push(id);
          this.booting.set(id, { at: this.time, spec: this.launchSpec });
          return id;
        },
        sizesOf: () => [{ ...SIZE, gpus: 0 }],
        warn: (id) => Object.assign(this.members.get(id) ?? {}, { leaving: true }),
        terminate: (id) => this.turnOff(id),
      },
    });
    this.ecs.createCluster(specWith(spec).cluster);
    this.ecs.providerSettings.set('provider', { autoScalingGroupArn: GROUP, managedDraining: 'DISABLED', ...provider });
    this.putDaemonService();
    const group = { name: GROUP, minSize: min, maxSize: 5000, protectedFromScaleIn: true, launch: this.launch };
    this.scaling.putGroup(group, size);
    this.scaling.tick();
    this.boot();
    this.ecs.staleReadsMs = staleReadsMs;
  }

  get nodes(): Member[] {
    return [...this.members.values()];
  }

  get desired(): number {
    return this.scaling.desiredCapacity(GROUP);
  }

  /** How many nodes the group wants and ECS cannot place tasks on: draining, gone, or yet to register. */
  get out(): number {
    return this.desired - this.nodes.filter(({ instance }) => instance.status === 'ACTIVE').length;
  }

  resize(sizes): void {
    this.scaling.resize(GROUP, sizes);
  }

  /** As CloudFormation does it. */
  beginDeletion(): void {
    this.scaling.beginDeletion(GROUP);
  }

  get isDeleted(): boolean {
    return !this.scaling.groups.has(GROUP);
  }

  /** Sends changes of the spec to running nodes, and then gives the group a new version of its launch template. */
  deploy(changes, { reachesTemplate = true } = {}): void {
    const spec = { ...this.launchSpec, ...changes };
    for (const node of this.nodes) node.apply(spec);
    if (reachesTemplate) this.updateResources(changes);
  }

  /** The second half of a deploy: the launch template, and the DAEMON service. */
  updateResources(changes): void {
    this.launchSpec = { ...this.launchSpec, ...changes };
    this.version++;
    this.putDaemonService();
    this.scaling.putGroup({ ...this.scaling.group(GROUP), launch: this.launch });
  }

  /** The task's ARN, if the node is ACTIVE and has room. */
  startJob({ arn, spec }: Member): string | undefined {
    return this.ecs.startTask({ cluster: spec.cluster, containerInstances: [arn], taskDefinition: 'job' }).tasks[0]
      ?.taskArn;
  }

  jobsOn({ arn }: Member): string[] {
    const jobs = this.ecs.tasksOn(arn).filter(({ family, lastStatus }) => family === 'job' && lastStatus !== 'STOPPED');
    return jobs.map((job) => job.arn);
  }

  /** As an operator would. */
  setStatus({ arn, spec }: Member, status: 'ACTIVE' | 'DRAINING'): void {
    this.ecs.updateContainerInstancesState({ cluster: spec.cluster, containerInstances: [arn], status });
  }

  /** Lets time pass, with a pass of each node at each tick. */
  async run(ms: number, tickMs = 10_000): Promise<void> {
    for (const end = this.time + ms; this.time < end; ) {
      this.time += tickMs;
      this.scaling.tick();
      await this.readFolderAtBoot();
      this.boot();
      this.moveHosts();
      for (const node of this.nodes) node.time = this.time;
      for (const node of this.nodes) {
        await node.agent.pass();
        node.revive();
        this.afterPass(node);
      }
    }
  }

  /** Throws if it takes longer than `withinMs`. */
  async runUntil(isSo: () => unknown, withinMs = 60 * MINUTE): Promise<void> {
    for (const end = this.time + withinMs; !isSo(); await this.run(10_000)) {
      if (this.time >= end) throw new Error(`waited in vain for ${isSo}`);
    }
  }

  private get launch() {
    return { source: { LaunchTemplate: { LaunchTemplateId: 'lt-1', Version: String(this.version) } } };
  }

  /** The stack has one, for the nodes of its present size. */
  private putDaemonService(): void {
    const spec = specWith(this.launchSpec);
    const { daemon } = standingHolders(spec.reservations);
    const family = spec.placeholder.standingFamily;
    if (!daemon) {
      this.ecs.deleteService(spec.cluster, family);
      return;
    }
    const container = { name: PLACEHOLDER_CONTAINER, image: family, memoryReservation: daemon.memory, cpu: daemon.cpu };
    this.ecs.registerTaskDefinition({ family, containerDefinitions: [container] });
    const expression = `attribute:hpc.standing == ${fixedAttributes(spec)['hpc.standing']}`;
    this.ecs.putService({
      cluster: spec.cluster,
      serviceName: family,
      taskDefinition: family,
      schedulingStrategy: 'DAEMON',
      placementConstraints: [{ type: 'memberOf', expression }],
    });
  }

  private moveHosts(): void {
    const due = () =>
      this.ecs.transitions().filter(({ task }) => task.host || this.time - task.createdAt >= this.deliveryMs);
    for (let all = due(); all.length > 0; all = due()) for (const next of all) this.ecs.step(next);
  }

  /** It comes early in the boot, so that a change can fall between it and the registration. */
  private async readFolderAtBoot(): Promise<void> {
    const { folder } = this;
    if (!folder) return;
    folder.time = Math.max(folder.time, this.time);
    for (const machine of this.booting.values()) {
      machine.booted ??= { ...(await folder.boot(machine.spec, SIZE)), persisted: folder.port() };
    }
  }

  private boot(): void {
    for (const [id, { at, spec, booted }] of this.booting) {
      if (this.time - at < this.bootMs || (this.folder && !booted)) continue;
      this.booting.delete(id);
      this.members.set(id, this.createNode(id, spec, booted));
    }
  }

  private createNode(id: string, spec: object, booted?: object): Member {
    const part = {};
    const group = (step: () => void) => {
      const around = <T>(action: string, call: () => T): T => {
        step();
        node.calls.push({ action, input: {} });
        const fault = node.fault(action);
        if (fault === 'throttle') throw new ApiError('Throttling', 'Rate exceeded');
        const reply = call();
        step();
        if (fault === 'lost-reply') throw new ApiError('TimeoutError', 'socket hang up');
        return reply;
      };
      return new Group(callsOn(this.scaling, around), async () => id);
    };
    const node = new SimulatedNode({
      ...SIZE,
      spec,
      booted,
      modules: [...this.modules, { name: 'test', start: () => ({ part }) }],
      world: { ecs: this.ecs, instanceId: id, time: this.time, random: this.random, group },
    });
    const member = Object.assign(node, { id, part });
    node.beforeStop = () => void this.killed.push(...this.jobsOn(member));
    node.beforeTermination = ({ replace }) => {
      const isAtMinimum = this.desired <= this.scaling.group(GROUP).minSize;
      this.scaling.terminateInstance(id, { decrement: !replace && !isAtMinimum });
    };
    return member;
  }

  private turnOff(id: string): void {
    const node = this.members.get(id);
    if (node) this.killed.push(...this.jobsOn(node));
    this.terminated.push(id);
    this.members.delete(id);
    this.booting.delete(id);
    this.scaling.noteGone(id);
  }
}
