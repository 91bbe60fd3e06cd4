import { AutoScalingClient } from '@aws-sdk/client-auto-scaling';
import { ECSClient } from '@aws-sdk/client-ecs';
import { SSMClient } from '@aws-sdk/client-ssm';
import { applyReply } from '../../../agent/core/convergence/reply';
import { runProgram } from '../../../bin/ecs-hpc/program';
import { convergenceAttribute, convergenceStateOf, type Lack, revisionDigest } from '../../../lib/model/convergence';
import { id, statusReply } from './fixtures';
import { Clock } from './fleet/simulation/clock';
import { QuietTerminal } from './fleet/simulation/simulated-fleet';
import { scriptedCluster } from './scripted-cluster';

export const MINUTE = 60_000;
export const lack = (kind: Lack['kind'], code = `${kind}-thing`): Lack => ({ kind, code, message: `lacks ${code}` });

/** What a test may say of a node. With no `revision`, its agent is of the first release, and reports none. */
export class ScriptedNode {
  revision?: string = 'r2';
  build = 'new';
  lacks: Lack[] = [];
  launchUnknown?: boolean;
  launchVersion = '2';
  tasks = 0;
  /** How long its tasks take to end, once it drains. */
  drainMs = 10 * MINUTE;
  isDraining = false;
  isRegistered = true;
  isProtected = true;
  attributes: Record<string, string> = {};
  /** More fields of its status. */
  status = {};

  constructor(readonly id: string) {}

  get convergence() {
    const { revision, lacks, launchUnknown } = this;
    return revision && { state: convergenceStateOf(lacks), revision: revisionDigest(revision), launchUnknown, lacks };
  }
}

/** A capacity at revision `r2` on simulated time, whose group launches what it lacks. */
export class ScriptedStack {
  readonly clock = new Clock();
  readonly nodes = new Map<string, ScriptedNode>();
  readonly cluster = scriptedCluster(0, (verb, instanceId, parameters) => this.answer(verb, instanceId, parameters));
  readonly terminal = new QuietTerminal();
  readonly group = { DesiredCapacity: 0, MinSize: 0, MaxSize: 100, NewInstancesProtectedFromScaleIn: true };
  /** From a launch until the instance registers. */
  bootMs = 5 * MINUTE;
  /** How long ECS's and Auto Scaling's reads lag. */
  staleMs = 0;
  /** What a node does with the spec, once it has it. It may give a reply of its own. */
  onApply: (node: ScriptedNode) => object | undefined = () => undefined;
  /** The fewest nodes that were in service at any time. */
  leastServing = Infinity;
  private launched = 0;
  private readonly history: { at: number; nodes: ScriptedNode[]; group: object }[] = [];

  constructor(nodes: Partial<ScriptedNode>[]) {
    for (const changes of nodes) this.launch(changes);
    this.group.DesiredCapacity = nodes.length;
    Object.assign(this.cluster.record, { revision: 'r2', association: 'a-1' });
    Object.assign(this.cluster.api, this.reads());
  }

  /** The instances of each command that carried `verb`. */
  sent(verb: string): string[][] {
    return this.cluster.commands.filter((each) => each.verb === verb).map(({ InstanceIds }) => InstanceIds);
  }

  launch(changes: Partial<ScriptedNode> = {}): ScriptedNode {
    const node = Object.assign(new ScriptedNode(id(++this.launched)), changes);
    this.nodes.set(node.id, node);
    return node;
  }

  async run(line: string) {
    for (const { prototype } of [ECSClient, SSMClient, AutoScalingClient]) {
      prototype.send = async ({ constructor: { name }, input }) =>
        this.cluster.api[name.replace(/Command$/, '')](input);
    }
    const tell = jest.spyOn(this.terminal, 'tell');
    const args = `${line} --cluster c --capacity gpu --region us-east-1`.split(' ');
    const startedAt = this.clock.now;
    this.changed();
    return this.clock.run(async () => {
      const { exitCode, json, text } = await runProgram(args, this.terminal);
      const minutes = (this.clock.now - startedAt) / MINUTE;
      return { exit: exitCode, ...json, text, minutes, left: [...this.nodes.keys()], told: tell.mock.calls.join('') };
    });
  }

  drain(node: ScriptedNode, replace: boolean): void {
    if (node.isDraining) return;
    node.isDraining = true;
    this.changed();
    this.clock.after(node.drainMs, () => {
      this.nodes.delete(node.id);
      if (!replace && this.group.DesiredCapacity > this.group.MinSize) this.group.DesiredCapacity--;
      else this.replace();
      this.changed();
    });
  }

  replace(): void {
    const node = this.launch({ isRegistered: false });
    if (this.bootMs === Infinity) return;
    this.clock.after(this.bootMs, () => {
      node.isRegistered = true;
      this.changed();
    });
  }

  private changed(): void {
    const nodes = [...this.nodes.values()].map((node) => Object.assign(new ScriptedNode(node.id), node));
    this.history.push({ at: this.clock.now, nodes, group: { ...this.group } });
    const serving = nodes.filter((node) => node.isRegistered && !node.isDraining);
    this.leastServing = Math.min(this.leastServing, serving.length);
  }

  private get seen() {
    return this.history.findLast(({ at }) => at <= this.clock.now - this.staleMs) ?? this.history[0];
  }

  private answer(verb: string, instanceId: string, { DryRun, Replace }) {
    const node = this.nodes.get(instanceId);
    if (verb === 'status') {
      const { convergence, tasks, build } = node;
      return statusReply({ convergence, tasks, agent: { version: '0.1.0', build }, ...node.status });
    }
    if (DryRun) return { outcome: 'done', message: `would ${verb}`, dryRun: true };
    if (verb === 'retire') {
      this.drain(node, Boolean(Replace));
      const deadline = new Date(this.clock.now + 120 * MINUTE).toISOString();
      const retirement = { reason: 'asked', deadline, replace: Boolean(Replace), phase: 'draining' };
      return { outcome: 'done', message: 'draining', retirement };
    }
    Object.assign(node, { revision: 'r2', build: 'new' });
    return this.onApply(node) ?? applyReply(node.convergence);
  }

  private reads() {
    const launch = (Version: string) => ({ LaunchTemplate: { LaunchTemplateId: 'lt-1', Version } });
    const registered = () => this.seen.nodes.filter((node) => node.isRegistered);
    return {
      ListContainerInstances: ({ filter }) => ({
        containerInstanceArns: registered()
          .map((node) => node.id)
          .filter((each) => !filter.startsWith('ec2InstanceId') || filter.includes(each)),
      }),
      DescribeContainerInstances: ({ containerInstances }) => ({
        containerInstances: registered()
          .filter((node) => containerInstances.includes(node.id))
          .map(describe),
      }),
      DescribeAutoScalingGroups: () => {
        const Instances = this.seen.nodes.map((node) => ({
          InstanceId: node.id,
          LifecycleState: 'InService',
          ProtectedFromScaleIn: node.isProtected,
          ...launch(node.launchVersion),
        }));
        return {
          AutoScalingGroups: [{ AutoScalingGroupName: 'gpu-group', ...this.seen.group, ...launch('2'), Instances }],
        };
      },
      DescribeInstanceInformation: () => ({
        InstanceInformationList: [...this.nodes.keys()].map((InstanceId) => ({ InstanceId, PingStatus: 'Online' })),
      }),
      DescribeCapacityProviders: () => ({}),
      DescribeAssociation: () => ({ AssociationDescription: { Overview: { Status: 'Success' } } }),
    };
  }
}

function describe(node: ScriptedNode) {
  const attributes = {
    'hpc.capacity': 'gpu',
    'hpc.state': 'ready',
    ...(node.convergence && { 'hpc.stack': convergenceAttribute(node.convergence, node.build) }),
    ...node.attributes,
  };
  return {
    ec2InstanceId: node.id,
    containerInstanceArn: node.id,
    status: node.isDraining ? 'DRAINING' : 'ACTIVE',
    agentConnected: true,
    // One is the DAEMON service's placeholder.
    runningTasksCount: node.tasks + 1,
    attributes: Object.entries(attributes).map(([name, value]) => ({ name, value })),
  };
}

export const many = (size: number, node: Partial<ScriptedNode> = {}) =>
  Array.from({ length: size }, () => ({ ...node }));
